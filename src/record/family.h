/* The target's processes as a whole: the kernel's total of their CPU time, and those that a recording leaves out. */
#pragma once

#include "record/tasks.h"

struct family {
    struct task_table *table;
    pid_t root;
    bool counts_children; /* false where an attached process has children from before, whose past would be added */
    u64 cpu_before;
};

/* The caller of all these holds the collector's lock. */
void family_begin(struct family *family, struct task_table *table, pid_t root, bool is_attached);
/* Of the processes that are still there, with the children that they have waited for. */
u64 family_living_cpu(const struct family *family, bool with_root);
/* A lower bound on all CPU time since the beginning. Call it once the recorder has reaped what it will. */
u64 family_total_cpu(const struct family *family, u64 living_cpu);
/* For when the command has ended. */
void family_note_survivors(const struct family *family, bool suggest_duration);
