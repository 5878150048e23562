#include "analysis/call_graph.h"
#include "analysis/cells.h"
#include "base/text.h"
#include "render/annotation_report.h"
#include "render/data_report.h"
#include "render/page.h"
#include "render/runtime_report.h"
#include "render/short_name.h"
#include "render/text_overview.h"

enum {
    MOST_EVENTS = 100000,
    SOURCE_CONTEXT = 4,
    TEXT_WIDTH = 110,
    LABEL_WIDTH = 56,
    LONG_SHARE = 5000 /* of the run, inverted */
};

static void write_numbers(struct json *json, const u64 *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        json_number(json, NULL, numbers[i]);
}
#define NUMBERS(json, ...) write_numbers(json, (const u64[]){__VA_ARGS__}, COUNT_OF(((const u64[]){__VA_ARGS__})))

/* What the text reports say is said in the same words. */
static void write_prose(struct json *json, const char *key, const struct overview *overview,
                        void (*print)(const struct overview *overview, const struct terminal *terminal), size_t width)
{
    SCOPED_FREE char *text = NULL;
    size_t size;
    FILE *file = open_memstream(&text, &size);
    if (!file)
        memory_exhausted();
    print(overview, &(struct terminal){file, width});
    fclose(file);
    json_text(json, key, text);
}

static void print_whole_runtime(const struct overview *overview, const struct terminal *terminal)
{
    if (overview->facts.facts.count)
        print_runtime(&overview->facts, terminal);
}

static void write_summary(struct json *json, const struct page *page)
{
    const struct overview *overview = page->overview;
    const struct profile *profile = overview->profile;
    json_text(json, "command", profile_text(profile, vector_last(&profile->runs)->command));
    json_number(json, "wall", overview->runs.wall);
    json_bool(json, "isComparison", page->is_comparison);
    write_prose(json, "caveats", overview, print_caveats, UINT16_MAX);
    write_prose(json, "runtime", overview, print_whole_runtime, TEXT_WIDTH);
    write_findings(json, overview);
    json_number(json, "metric", overview->selected.metric);
    json_begin_array(json, "metrics");
    VECTOR_EACH (metric, &profile->metrics) {
        json_begin_object(json, NULL);
        json_text(json, "name", profile_text(profile, metric->name));
        json_text(json, "unit", profile_text(profile, metric->unit));
        json_bool(json, "hasStacks", metric->flags & METRIC_HAS_STACKS);
        json_bool(json, "hasTimes", metric->flags & METRIC_HAS_TIMES);
        json_bool(json, "ofCentres", metric->flags & METRIC_OF_CENTRES);
        json_bool(json, "isExact", metric->kind == METRIC_EXACT);
        json_end_object(json);
    }
    json_end_array(json);
}

static void write_code(struct json *json, const struct cells *cells)
{
    const struct profile *profile = cells->selected->profile;
    json_begin_array(json, "functions");
    VECTOR_EACH (id, &cells->functions) {
        const struct function *function = &profile->functions.items[*id == UINT32_MAX ? 0 : *id];
        json_begin_array(json, NULL);
        json_text(json, NULL, *id == UINT32_MAX ? OTHER_NAME : profile_function_name(profile, *id));
        json_text(json, NULL, profile_module_name(profile, function->module));
        SCOPED_FREE char *label = strlen(profile_text(profile, function->name)) > LABEL_WIDTH
                                      ? short_name(profile_text(profile, function->name), LABEL_WIDTH)
                                      : NULL;
        json_known_text(json, NULL, label);
        json_end_array(json);
    }
    json_end_array(json);
    json_begin_array(json, "stacks");
    VECTOR_EACH (stack, &cells->stacks)
        NUMBERS(json, stack->parent, stack->function, stack->category);
    json_end_array(json);
    json_begin_array(json, "spots");
    VECTOR_EACH (spot, &cells->spots) {
        const struct location *location = &profile->locations.items[spot->location];
        u32 function = profile_real_function(profile, spot->location);
        u64 address = spot->is_exact ? location->address : profile->functions.items[function].address ?: location->address;
        /* A kernel's addresses are too large for JavaScript's numbers. */
        json_begin_array(json, NULL);
        NUMBERS(json, cells->function_places[function], address & ((UINT64_C(1) << 48) - 1), spot->is_exact);
        for (u32 frame = spot->is_exact ? location->frame : 0; frame; frame = profile->frames.items[frame].caller) {
            SCOPED_FREE char *line =
                format_text("%s:%" PRIu32, path_base_name(profile_text(profile, profile->frames.items[frame].file)),
                            profile->frames.items[frame].line);
            json_text(json, NULL, line);
        }
        json_end_array(json);
    }
    json_end_array(json);
}

static void write_cells(struct json *json, const struct cells *cells)
{
    json_number(json, "duration", cells->duration);
    json_number(json, "bucketWidth", cells->bucket_width);
    json_bool(json, "foldsStacks", cells->folds_stacks);
    json_bool(json, "foldsSpots", cells->folds_spots);
    json_begin_array(json, "names");
    VECTOR_EACH (name, &cells->names)
        json_text(json, NULL, *name);
    json_end_array(json);
    json_begin_array(json, "lanes");
    VECTOR_EACH (lane, &cells->lanes)
        NUMBERS(json, lane->thread, lane->fiber, lane->capability, lane->state);
    json_end_array(json);
    json_begin_array(json, "cells");
    VECTOR_EACH (cell, &cells->items)
        NUMBERS(json, cell->metric, cell->bucket, cell->lane, cell->stack, cell->centre, cell->spot, cell->weight.value,
                cell->weight.samples);
    json_end_array(json);
}

/* Counts of calls, and the totals of a profile without stacks, are of the whole run. */
static void write_calls(struct json *json, const struct cells *cells, const struct breakdown *rows)
{
    const struct profile *profile = rows->profile;
    SCOPED_FREE u32 *places = NEW_ARRAY(u32, rows->rows.count);
    for (size_t frame = 1; frame < profile->frames.count; frame++)
        places[rows->frame_rows[frame]] =
            rows->frame_rows[frame] ? cells->function_places[profile->frames.items[frame].function] : 0;
    json_begin_array(json, "rows");
    EACH_ROW (row, &rows->rows) {
        if (!rows->has_calls && rows->has_stacks)
            break;
        json_begin_array(json, NULL);
        NUMBERS(json, places[ROW_ID(row, &rows->rows)], row->total.value, row->calls);
        json_text(json, NULL, format_calls(row).text);
        json_end_array(json);
    }
    json_end_array(json);
    SCOPED(vector_deinit) arc_vector arcs = {0};
    if (rows->has_calls || !rows->has_stacks)
        breakdown_arcs(rows, &arcs);
    json_begin_array(json, "arcs");
    VECTOR_EACH (arc, &arcs)
        if (arc->caller && (arc->calls || !rows->has_stacks))
            NUMBERS(json, places[arc->caller], places[arc->callee], arc->calls, arc->total.value);
    json_end_array(json);
}

/* Of too many, every so-many-th is kept, and each that is longer than most. */
static void write_events(struct json *json, const struct cells *cells)
{
    const struct profile *profile = cells->selected->profile;
    u64 count = 0, seen = 0, long_ones = 0;
    EACH_EVENT (event, &profile->events)
        count += selected_keeps_event(cells->selected, event);
    u64 step = count / MOST_EVENTS + 1;
    SCOPED(map_deinit) struct map places = {0};
    SCOPED(vector_deinit) id_vector texts = {0};
    json_begin_array(json, "events");
    EACH_EVENT (event, &profile->events) {
        if (!selected_keeps_event(cells->selected, event))
            continue;
        bool is_long = event->length > cells->duration / LONG_SHARE && long_ones++ < MOST_EVENTS / 2;
        if (hash_number(seen++) % step && !is_long)
            continue;
        const u32 names[] = {event->name, event->detail};
        for (size_t i = 0; i < COUNT_OF(names); i++) {
            if (!map_get(&places, names[i])) {
                vector_push(&texts, names[i]);
                map_put(&places, names[i], texts.count);
            }
        }
        NUMBERS(json, event->kind, map_get(&places, event->name) - 1, map_get(&places, event->detail) - 1,
                cells->context_lanes[event->context], event->time,
                event->kind == EVENT_GAUGE ? event->value : event->length);
    }
    json_end_array(json);
    json_number(json, "eventStep", step);
    json_begin_array(json, "eventNames");
    VECTOR_EACH (text, &texts)
        json_text(json, NULL, profile_text(profile, *text));
    json_end_array(json);
}

void write_page_data(const struct page *page, FILE *file)
{
    SCOPED(cells_deinit) struct cells cells;
    cells_init(&cells, &page->overview->selected, page->is_comparison);
    struct json json = {.file = file};
    json_begin_object(&json, NULL);
    write_summary(&json, page);
    write_code(&json, &cells);
    write_cells(&json, &cells);
    /* Annotating may have added frames since the overview's rows were made. */
    SCOPED(breakdown_deinit) struct breakdown rows;
    breakdown_init(&rows, &page->overview->selected, KEY_FUNCTION);
    write_calls(&json, &cells, &rows);
    write_events(&json, &cells);
    json_begin_array(&json, "annotations");
    for (size_t i = 0; i < page->annotation_count; i++) {
        json_begin_object(&json, NULL);
        write_annotation_members(&json, &page->annotations[i], SOURCE_CONTEXT);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
}
