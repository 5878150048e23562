/* The open perf events of a recording, and the one ring for each core that they all write to. */
#pragma once

#include <linux/perf_event.h>
#include <sys/types.h>

#include "base/hash.h"
#include "base/vector.h"
#include "model/event_names.h"

/* Every sample has these fields, whatever its event. Other records end with the first three. */
#define PERF_SAMPLE_FIELDS                                                                                             \
    (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CALLCHAIN |        \
     PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER)

enum {
    PERF_DEFAULT_FREQUENCY = 999,
    /* A record holds at most 65,535 bytes, and takes its full size in the ring however little stack there is. */
    LARGEST_STACK_COPY = 62 << 10,
};

/* What a counter is for. The events of -e follow. */
enum { SOURCE_SIDEBAND, SOURCE_CPU, SOURCE_FIRST_CHOSEN };

struct counter {
    int descriptor;
    u32 source;
    pid_t root; /* the thread that it was opened on; that thread's descendants inherit it */
};

struct ring {
    int core;
    int descriptor; /* borrowed from a counter */
    struct perf_event_mmap_page *header;
    const u8 *data;
};

struct counter_request {
    const struct perf_event_choice *chosen;
    size_t chosen_count;
    u32 frequency;
    bool start_at_exec;
};

struct counter_set {
    struct counter_request request;
    VECTOR(struct counter) counters;
    struct map by_id; /* the kernel's id -> index + 1 */
    VECTOR(struct ring) rings;
    size_t ring_size;
    u32 stack_size;
    /* What this kernel and this user are able to do. */
    bool sees_kernel, has_build_ids, counts_losses;
    bool keeps_periods_apart; /* a thread never finishes a period that another began */
};

/* The kernel lowers it by itself where samples take too long. */
u32 highest_sample_rate(void);

/* Opens the rings and the counters of one thread. A failure to use perf at all is ERROR_DENIED. */
MUST_USE struct error *counter_set_open(struct counter_set *set, const struct counter_request *request, pid_t tid);
/* Adds the counters of the process's other threads, and lists all that have their own. */
MUST_USE struct error *counter_set_cover_process(struct counter_set *set, pid_t pid, id_vector *tids);
void counter_set_enable(const struct counter_set *set, bool on);
void counter_set_deinit(struct counter_set *set);

struct counter_totals {
    u64 value, running_ns, lost; /* as the kernel lays them out */
};
struct counter_totals counter_set_read(const struct counter_set *set, u32 source);
/* How long one busy core takes to fill its ring. */
u64 counter_set_ring_ns(const struct counter_set *set);

static inline const struct counter *counter_set_find(const struct counter_set *set, u64 id)
{
    u64 found = map_get(&set->by_id, id);
    return found ? &set->counters.items[found - 1] : NULL;
}
