#include "render/diff_report.h"

#include "render/json.h"
#include "render/table.h"
#include "render/text_overview.h"

static struct figure relative_change(const struct change *change)
{
    if (!change->before.value || !change->after.value)
        return figure_of("%s", change->after.value ? "new" : change->before.value ? "gone" : "");
    return figure_of("%+.1f%%", 100 * (share_of(change->after.value, change->before.value) - 1));
}

static struct figure absolute_change(const struct comparison *comparison, const struct change *change)
{
    return figure_of("%s%s", change->after.value < change->before.value ? "-" : "+",
                     overview_value(comparison->before, change_size(change)).text);
}

static struct table_line line_of(const struct comparison *comparison, const struct change *change)
{
    return (struct table_line){{figure_of("%s%s", change->is_significant || !change_size(change) ? "" : "~",
                                          absolute_change(comparison, change).text),
                                relative_change(change), overview_value(comparison->before, change->before.value),
                                overview_value(comparison->before, change->after.value),
                                calls_changed(change) ? figure_of("%s -> %s", format_count(change->calls_before).text,
                                                                  format_count(change->calls_after).text)
                                                      : (struct figure){""}},
                               .name = change->name,
                               .style = change->is_significant || calls_changed(change) ? STYLE_PLAIN : STYLE_DIM};
}

void print_comparison(const struct comparison *comparison, size_t most_rows, const struct terminal *terminal)
{
    const struct change *total = &comparison->total;
    terminal_paragraph(terminal, STYLE_BOLD, "", "%s: %s -> %s, %s (%s)%s", overview_subject(comparison->before),
                       overview_value(comparison->before, total->before.value).text,
                       overview_value(comparison->before, total->after.value).text,
                       absolute_change(comparison, total).text, relative_change(total).text,
                       total->is_significant || !change_size(total) ? "" : ", within sampling noise");
    fputc('\n', terminal->file);
    SCOPED(text_table_deinit) struct text_table table = {5};
    vector_push(
        &table.lines,
        (struct table_line){{{"change"}, {""}, {"before"}, {"after"}}, .name = "self, by name", .style = STYLE_DIM});
    size_t left_out = 0, recounted = 0;
    bool has_noise = false;
    VECTOR_EACH (change, &comparison->rows) {
        /* Counts are exact, so those that changed matter however little time they took. */
        if (most_rows && table.lines.count > most_rows && !(calls_changed(change) && recounted++ < most_rows)) {
            left_out++;
            continue;
        }
        vector_push(&table.lines, line_of(comparison, change));
        has_noise |= !change->is_significant && change_size(change);
        if (calls_changed(change))
            table.lines.items->figures[4] = figure_of("calls");
    }
    text_table_print(&table, terminal);
    if (left_out)
        terminal_paragraph(terminal, STYLE_DIM, "", "%s more; -n 0 shows all", format_count(left_out).text);
    if (has_noise)
        terminal_paragraph(terminal, STYLE_DIM, "", "~ within sampling noise");
    if (comparison->has_nameless)
        terminal_paragraph(terminal, STYLE_PLAIN, "",
                           "Nameless functions are matched by address, which a rebuild changes. Try --by module.");
}

static void write_change(struct json *json, const struct change *change)
{
    json_number(json, "before", change->before.value);
    json_number(json, "after", change->after.value);
    json_bool(json, "significant", change->is_significant);
    if (change->knows_calls) {
        json_number(json, "calls_before", change->calls_before);
        json_number(json, "calls_after", change->calls_after);
    }
}

void write_comparison_json(const struct comparison *comparison, FILE *file)
{
    const struct profile *profile = comparison->before->profile;
    struct json json = {.file = file};
    json_begin_object(&json, NULL);
    json_number(&json, "schema", JSON_SCHEMA);
    json_text(&json, "metric", profile_text(profile, overview_metric(comparison->before)->name));
    json_text(&json, "unit", profile_text(profile, overview_metric(comparison->before)->unit));
    json_begin_object(&json, "total");
    write_change(&json, &comparison->total);
    json_end_object(&json);
    json_begin_array(&json, "rows");
    VECTOR_EACH (change, &comparison->rows) {
        json_begin_object(&json, NULL);
        json_text(&json, "name", change->name);
        write_change(&json, change);
        json_end_object(&json);
    }
    json_end_array(&json);
    json_end_object(&json);
}
