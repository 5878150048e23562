/* Compares the CPU time that the kernel counts with what samples have seen, and books the rest as [unsampled], with
 * the reason. The caller holds the collector's lock. */
#pragma once

#include "record/tasks.h"

struct ledger {
    struct task_table table;
    u64 period_ns, tick_ns; /* of sampling, and of the scheduler */
    u64 open_ns;            /* CPU time that a thread's next sample may yet stand for */
    u32 wall_metric;        /* 0 without --wall */
    bool sees_kernel;
    enum reason rest_reason; /* for time that only the totals at the end show */
    struct account cpu;      /* of all tasks, past and present */
    u64 lost_ns;             /* what lost samples stood for, and has not been booked yet */
    u64 runnable_ns, switches;
    u64 known_until, last_settled;
};

void ledger_init(struct ledger *ledger, struct collector *collector);
void ledger_deinit(struct ledger *ledger);

/* For an engine that sees context switches. */
void ledger_switch(struct ledger *ledger, struct task *task, enum thread_state state, u64 time);
/* For an engine that reads the kernel's counters. */
void ledger_count(struct ledger *ledger, struct task *task, u64 cpu_ns);
/* What a timer's period stands for. A timer also runs while a hypervisor has the core, so in a virtual machine the
 * samples are scaled down where they would add up to more than the kernel counts. */
u64 ledger_weigh_period(struct ledger *ledger, struct task *task, u64 time, u64 period);
/* These add to the cpu metric, and to wall. */
void ledger_sample(struct ledger *ledger, struct task *task, u64 time, u64 cpu_ns, const struct stack *stack);
void ledger_unsampled(struct ledger *ledger, struct context context, u64 time, u64 cpu_ns, enum reason reason);
/* Says that a process cannot be sampled at all, so that only the totals at the end will show its time. */
void ledger_note_protected(struct ledger *ledger, pid_t pid);

/* Call it often, once all events before `time` are in. */
void ledger_advance(struct ledger *ledger, u64 time);
/* At the end of the recording. `total_cpu_ns` is a lower bound from the kernel's totals, or 0. */
void ledger_close(struct ledger *ledger, u64 time, u64 total_cpu_ns);
