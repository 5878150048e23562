/* The threads of a perf.data and what they had mapped, as its records go by. */
#pragma once

#include "format/perf/code.h"

struct perf_mapping {
    u64 start, end, offset;
    struct perf_object *object;
};

struct perf_task {
    const char *name;                     /* or NULL */
    u32 context;                          /* 0 until it is needed */
    VECTOR(struct perf_mapping) mappings; /* of a main thread; the newest that holds an address counts */
};

/* Set `code` and zero the rest. */
struct perf_tasks {
    struct perf_code *code;
    struct map by_id;
    struct perf_task kernel;
};

/* Takes in a record of a mapping, a name or a fork, and ignores others. */
void perf_tasks_follow(struct perf_tasks *tasks, const struct perf_event_header *header, struct cursor body);
struct perf_task *perf_tasks_find(struct perf_tasks *tasks, u32 id);
u32 perf_tasks_context(struct perf_tasks *tasks, u32 pid, u32 tid);
/* NULL if nothing is known to be there. */
const struct perf_mapping *perf_task_mapping(const struct perf_task *task, u64 address);
void perf_tasks_deinit(struct perf_tasks *tasks);
