#include "record/collector.h"

#include "base/text.h"

struct collector *collector_create(void)
{
    struct collector *collector = NEW(struct collector);
    pthread_mutex_init(&collector->lock, NULL);
    for (size_t lane = 0; lane < LANE_COUNT; lane++)
        pthread_cond_init(&collector->unnamed[lane].has_news, NULL);
    profile_init(&collector->profile);
    builder_init(&collector->builder, &collector->profile);
    image_catalog_init(&collector->images);
    collector->run = builder_append(&collector->builder, TABLE_RUNS, &(struct run){0});
    collector->cpu_metric = collector_add_metric(collector, CPU_METRIC, NANOSECONDS);
    return collector;
}

void collector_destroy(struct collector *collector)
{
    if (!collector)
        return;
    for (size_t lane = 0; lane < LANE_COUNT; lane++)
        vector_deinit(&collector->unnamed[lane].locations);
    image_catalog_deinit(&collector->images);
    map_deinit(&collector->leaf_samples);
    vector_deinit(&collector->pauses.toggles);
    haskell_threads_deinit(&collector->haskell);
    builder_deinit(&collector->builder);
    profile_deinit(&collector->profile);
    free(collector);
}

struct run *collector_run(struct collector *collector)
{
    return builder_revise(&collector->builder, TABLE_RUNS, collector->run);
}

u32 collector_add_metric(struct collector *collector, const char *name, const char *unit)
{
    struct builder *builder = &collector->builder;
    struct metric metric = {
        .name = builder_text(builder, name),
        .unit = builder_text(builder, unit),
        .kind = METRIC_SAMPLED,
        .flags = METRIC_HAS_STACKS | METRIC_HAS_TIMES | (collector->cpu_metric ? 0 : METRIC_IS_DEFAULT),
    };
    return builder_append(builder, TABLE_METRICS, &metric);
}

u32 collector_module(struct collector *collector, struct image *image)
{
    if (!image->module) {
        SCOPED_FREE char *build_id = build_id_text(&image->build_id);
        struct module module = {
            .path = builder_text(&collector->builder, image->path),
            .build_id = builder_text(&collector->builder, build_id),
            .kind = image->kind,
            .flags = image->kind == MODULE_FILE && !image->binary ? MODULE_UNREADABLE : 0,
        };
        image->module = builder_append(&collector->builder, TABLE_MODULES, &module);
    }
    return image->module;
}

static u32 marker_location(struct collector *collector, enum marker marker)
{
    static const char *const names[MARKER_COUNT] = {UNKNOWN_NAME, SIGNAL_FRAME_NAME, WAITING_FOR_CORE_NAME,
                                                    COUNTING_NAME};
    if (!collector->markers[marker])
        collector->markers[marker] = builder_marker_location(&collector->builder, names[marker], FUNCTION_MARKER);
    return collector->markers[marker];
}

u32 collector_location(struct collector *collector, const struct stack_frame *frame)
{
    struct image *image = frame->image;
    if (!image)
        return marker_location(collector, (enum marker)frame->address);
    u32 id = (u32)map_get(&image->locations, frame->address);
    if (id)
        return id;
    struct location location = {.address = frame->address, .module = collector_module(collector, image)};
    id = builder_append(&collector->builder, TABLE_LOCATIONS, &location);
    map_put(&image->locations, frame->address, id);
    struct naming_queue *queue = &collector->unnamed[image->kind == MODULE_KERNEL    ? LANE_KERNEL
                                                     : is_packaged_path(image->path) ? LANE_SYSTEM
                                                                                     : LANE_OWN];
    vector_push(&queue->locations, (struct unnamed_location){image, frame->address, id});
    if (queue->locations.count == 1)
        pthread_cond_signal(&queue->has_news);
    return id;
}

static u32 root_node(struct collector *collector, u32 *known, const char *name, enum function_kind kind)
{
    if (!*known)
        *known = builder_node(&collector->builder, 0, builder_marker_location(&collector->builder, name, kind));
    return *known;
}

static u32 reason_labels(struct collector *collector, enum reason reason)
{
    struct builder *builder = &collector->builder;
    if (reason && !collector->reasons[reason]) {
        struct label label = {.key = builder_text(builder, REASON_LABEL),
                              .value = builder_text(builder, reason_name(reason))};
        collector->reasons[reason] = builder_intern(builder, TABLE_LABELS, &label);
    }
    return collector->reasons[reason];
}

void collector_add(struct collector *collector, struct observation observation, struct stored_stack stack, u64 count)
{
    u64 value =
        pauses_share(&collector->pauses, observation.time, observation.time + observation.length, observation.value);
    if (!value && observation.value)
        return;
    observation.context.labels = reason_labels(collector, stack.reason);
    observation.context.fiber = stack.purpose.fiber;
    observation.context.capability = stack.purpose.capability;
    bool is_unsampled = profile_node_function(&collector->profile, stack.node)->kind == FUNCTION_UNSAMPLED;
    struct sample sample = {
        .time = collector_time(collector, observation.time),
        .value = value,
        .count = is_unsampled ? 0 : count,
        .centre = is_unsampled ? stack.node : stack.purpose.centre,
        .context = builder_intern(&collector->builder, TABLE_CONTEXTS, &observation.context),
        .node = stack.node,
        .metric = observation.metric,
    };
    builder_sample(&collector->builder, &sample);
    collector->sample_count += observation.metric == collector->cpu_metric ? sample.count : 0;
    u32 leaf = collector->profile.nodes.items[stack.node].location;
    if (observation.metric == collector->cpu_metric && sample.count)
        map_put(&collector->leaf_samples, leaf, map_get(&collector->leaf_samples, leaf) + sample.count);
}

static void add_mapping(struct collector *collector, u32 process, struct region *region)
{
    region->is_in_profile = true;
    struct mapping mapping = {
        .start = region->start,
        .end = region->end,
        .address = region_link_address(region),
        .from = collector_time(collector, region->since),
        .process = process,
        .module = collector_module(collector, region->image),
    };
    builder_append(&collector->builder, TABLE_MAPPINGS, &mapping);
}

struct stored_stack collector_store_stack(struct collector *collector, u32 process, const struct stack *stack)
{
    static const enum reason cut_reasons[] = {
        [STACK_WHOLE] = REASON_NONE,
        [STACK_NO_RULE] = REASON_NO_RULE,
        [STACK_OUT_OF_REACH] = REASON_OUT_OF_REACH,
        [STACK_TOO_DEEP] = REASON_TOO_DEEP,
    };
    VECTOR_EACH (region, &stack->regions)
        if (!(*region)->is_in_profile)
            add_mapping(collector, process, *region);
    u32 node = stack->end == STACK_WHOLE ? 0 : root_node(collector, &collector->cut_root, CUT_NAME, FUNCTION_CUT);
    for (size_t i = stack->frames.count; i--;) {
        const struct stack_frame *frame = &stack->frames.items[i];
        node = builder_node(&collector->builder, node,
                            frame->generated.process ? jit_location(collector, &frame->generated, stack->time, !i)
                                                     : collector_location(collector, frame));
    }
    return (struct stored_stack){node, cut_reasons[stack->end], stack->purpose};
}

struct stored_stack collector_marker_stack(struct collector *collector, enum marker marker)
{
    return (struct stored_stack){builder_node(&collector->builder, 0, marker_location(collector, marker))};
}

struct stored_stack collector_unsampled_stack(struct collector *collector, enum reason reason)
{
    return (struct stored_stack){root_node(collector, &collector->unsampled_root, UNSAMPLED_NAME, FUNCTION_UNSAMPLED),
                                 reason};
}

void collector_add_loss(struct collector *collector, u64 time, u64 samples)
{
    if (samples)
        builder_append(&collector->builder, TABLE_LOSSES, &(struct loss){collector_time(collector, time), samples});
}
