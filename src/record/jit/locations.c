/* Puts generated code in the profile. */
#include "base/memory.h"
#include "base/os.h"
#include "base/text.h"
#include "record/collector.h"
#include "record/jit/process.h"

enum { SAMPLES_TO_KEEP_CODE = 3 };
static const u64 REVISION_INTERVAL_NS = NS_PER_S;

static u32 store_function(struct collector *collector, const struct code_description *description, u64 address)
{
    struct builder *builder = &collector->builder;
    struct function function = {
        .address = address,
        .name = builder_text(builder, description->name),
        .module = collector_module(collector, collector->images.anonymous),
        .file = builder_text(builder, description->file),
        .line = description->line,
        .category = description->category,
        .tier = builder_text(builder, description->tier),
        .flags = description->is_guest ? FUNCTION_IS_GUEST : 0,
    };
    return builder_intern(builder, TABLE_FUNCTIONS, &function);
}

static u32 store_position(struct collector *collector, struct jit_process *process, struct code_piece *piece,
                          const struct code_position *position, u32 caller)
{
    struct code_description description = jit_process_use(process, piece)->description;
    SCOPED(code_description_deinit) struct code_description inlined = {0};
    if (caller) {
        inlined = describe_code(process->runtime, position->function);
        description.name = inlined.name;
    }
    if (position->function) {
        description.file = (char *)position->file;
        description.line = position->function_line;
    }
    struct frame frame = {store_function(collector, &description, caller ? 0 : piece->start),
                          builder_text(&collector->builder, position->file ?: description.file), position->line,
                          caller};
    return builder_intern(&collector->builder, TABLE_FRAMES, &frame);
}

static u32 store_frames(struct collector *collector, struct jit_process *process, struct code_piece *piece, u64 address)
{
    struct builder *builder = &collector->builder;
    if (!piece)
        return builder_intern(builder, TABLE_FRAMES,
                              &(struct frame){builder_nameless_function(
                                  builder, collector_module(collector, collector->images.anonymous), 0, false)});
    SCOPED_BUFFER(storage);
    SCOPED(vector_deinit) position_vector positions = {0};
    jitdump_find_positions(piece, address, &storage, &positions);
    if (!positions.count)
        vector_push(&positions, (struct code_position){0});
    u32 frame = 0;
    while (positions.count)
        frame = store_position(collector, process, piece, &positions.items[--positions.count], frame);
    return frame;
}

static void count_leaves(struct collector *collector, struct jit_process *process, const struct sighting *sighting,
                         u32 samples)
{
    struct piece_use *use = sighting->named_after ? jit_process_use(process, sighting->named_after) : NULL;
    if (!use || (use->leaf_samples += samples) < SAMPLES_TO_KEEP_CODE || use->has_stored_code || !use->code.size)
        return;
    use->has_stored_code = true;
    struct code code = {sighting->named_after->start, profile_real_function(&collector->profile, sighting->location),
                        builder_bytes(&collector->builder, use->code.bytes, use->code.size)};
    builder_intern(&collector->builder, TABLE_CODE, &code);
}

static void name_after(struct collector *collector, struct jit_process *process, struct sighting *sighting,
                       struct code_piece *piece)
{
    sighting->named_after = piece;
    u32 frame = store_frames(collector, process, piece, sighting->address);
    ((struct location *)builder_revise(&collector->builder, TABLE_LOCATIONS, sighting->location))->frame = frame;
    count_leaves(collector, process, sighting, sighting->leaf_samples);
}

void jit_process_revise(struct collector *collector, struct jit_process *process)
{
    if (!process->has_late_news)
        return;
    process->has_late_news = false;
    process->last_revision = monotonic_ns();
    VECTOR_EACH (sighting, &process->sightings) {
        const struct code_piece *first = jit_process_find(process, sighting->address, sighting->first);
        struct code_piece *last = jit_process_find(process, sighting->address, sighting->last);
        /* Samples of two functions that were taken for one cannot be parted again. */
        struct code_piece *piece =
            first && last && text_equals(first->name, last->name) ? code_table_fullest(&process->code, last) : NULL;
        if (piece != sighting->named_after)
            name_after(collector, process, sighting, piece);
    }
}

static u32 new_location(struct collector *collector, u64 address, u32 frame)
{
    return builder_append(&collector->builder, TABLE_LOCATIONS,
                          &(struct location){address, collector_module(collector, collector->images.anonymous), frame});
}

static u32 method_location(struct collector *collector, struct interpreted_method *method, u64 address)
{
    if (!method->location) {
        struct frame frame = {store_function(collector, &method->description, 0)};
        method->location = new_location(collector, address, builder_intern(&collector->builder, TABLE_FRAMES, &frame));
    }
    return method->location;
}

u32 jit_location(struct collector *collector, const struct jit_frame *frame, u64 time, bool is_leaf)
{
    u64 address = frame->address;
    struct jit_process *process = frame->process;
    SCOPED_LOCK(&collector->images.generated.lock);
    if (process->has_ended)
        return new_location(collector, address, store_frames(collector, process, NULL, address));
    if (frame->method)
        return method_location(collector, frame->method, frame->piece->start);
    if (time > process->last_revision + REVISION_INTERVAL_NS)
        jit_process_revise(collector, process);
    size_t number = map_get(&process->sighting_numbers, address);
    if (!number || process->sightings.items[number - 1].piece != frame->piece) {
        vector_push(&process->sightings, (struct sighting){address, time, time, frame->piece,
                                                           .location = new_location(collector, address, 0)});
        map_put(&process->sighting_numbers, address, number = process->sightings.count);
        name_after(collector, process, vector_last(&process->sightings),
                   frame->piece ? code_table_fullest(&process->code, frame->piece) : NULL);
    }
    struct sighting *sighting = &process->sightings.items[number - 1];
    sighting->last = MAX(sighting->last, time);
    sighting->leaf_samples += is_leaf;
    count_leaves(collector, process, sighting, is_leaf);
    return sighting->location;
}
