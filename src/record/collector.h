/* The profile being recorded. It holds the dictionaries, and the samples of at most the last second.
 *
 * Several threads write to it. Unless a function says otherwise, its caller holds `lock`. Times are on
 * CLOCK_MONOTONIC. */
#pragma once

#include "model/builder.h"
#include "record/haskell_threads.h"
#include "record/pauses.h"
#include "record/stack_walker.h"

/* A location that is waiting for its names. */
struct unnamed_location {
    struct image *image;
    u64 address;
    u32 location;
};

typedef VECTOR(struct unnamed_location) unnamed_vector;

/* The system's files may be slow to name, or need a download. The user's own are named beside them, since they may be
 * overwritten at any moment. The kernel takes as long to list its names as libc takes to unpack its own. */
enum naming_lane { LANE_OWN, LANE_SYSTEM, LANE_KERNEL, LANE_COUNT };

struct naming_queue {
    unnamed_vector locations;
    pthread_cond_t has_news;
};

struct collector {
    pthread_mutex_t lock;
    struct profile profile;
    struct builder builder;
    struct image_catalog images; /* has its own lock */
    u64 origin;                  /* time 0 of the profile */
    u32 run, cpu_metric;
    u64 sample_count;
    struct map leaf_samples; /* of CPU time, by location */
    struct pauses pauses;
    struct haskell_threads haskell;
    struct library_service *library; /* NULL with -p */
    struct naming_queue unnamed[LANE_COUNT];
    u32 markers[MARKER_COUNT], cut_root, unsampled_root, reasons[REASON_COUNT];
};

/* No lock needed. */
struct collector *collector_create(void);
void collector_destroy(struct collector *collector);

/* The row of this recording, to change. */
struct run *collector_run(struct collector *collector);
u32 collector_add_metric(struct collector *collector, const char *name, const char *unit);

static inline u64 collector_time(const struct collector *collector, u64 time)
{
    return excess(time, collector->origin);
}

/* Their ids, added if they are new. A location gets its names later. */
u32 collector_module(struct collector *collector, struct image *image);
u32 collector_location(struct collector *collector, const struct stack_frame *frame);

struct observation {
    u64 time, value;
    u32 metric;
    struct context context;
    u64 length; /* of the time from `time` on that it stands for, where that matters to a pause */
};

struct stored_stack {
    u32 node;
    enum reason reason; /* why it is cut or unsampled */
    struct purpose purpose;
};

/* `process` is the entity that the stack's mappings are listed under. */
struct stored_stack collector_store_stack(struct collector *collector, u32 process, const struct stack *stack);
struct stored_stack collector_marker_stack(struct collector *collector, enum marker marker);
struct stored_stack collector_unsampled_stack(struct collector *collector, enum reason reason);
/* `count` is how many samples the value stands for. */
void collector_add(struct collector *collector, struct observation observation, struct stored_stack stack, u64 count);
void collector_add_loss(struct collector *collector, u64 time, u64 samples);
