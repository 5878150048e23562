/* The target's live threads and processes. The caller holds the collector's lock. */
#pragma once

#include "record/collector.h"
#include "record/takeover.h"

/* CPU time: what the kernel says was used, and how much of that the profile holds. */
struct account {
    u64 counted, credited;
};

struct process {
    pid_t pid;
    u32 entity;
    size_t thread_count;
    u64 layout;                       /* as in proc_status, with an engine that learns of an exec late; else 0 */
    u64 credited;                     /* including what it used before it was watched */
    u64 overdrawn, overdraft_checked; /* by how much that exceeds its CPU clock, and when that was looked at */
};

struct task {
    pid_t tid;
    u32 entity;
    struct process *process;
    struct account cpu;
    enum thread_state state;
    u64 state_since;   /* 0 while the state is unknown */
    u64 open_ns;       /* CPU time that its next sample may yet stand for, if more than the ledger's */
    bool is_forbidden; /* it may not be sampled */
    struct takeover takeover;
    pid_t counter_root; /* whose perf counters speak for it, where it has inherited more than one set */
};

struct task_table {
    struct collector *collector;
    struct map tasks, processes; /* by tid and pid */
    /* Called before a task is forgotten. */
    void (*before_end)(struct task_table *table, struct task *task, u64 time);
};

void task_table_deinit(struct task_table *table);

static inline struct task *task_table_find(const struct task_table *table, pid_t tid)
{
    return map_get_pointer(&table->tasks, (u64)tid);
}

/* The task, which is added with its name from /proc if its start was not seen. */
struct task *task_table_get(struct task_table *table, pid_t pid, pid_t tid, u64 time);
/* A new thread, or with pid == tid a new process. It takes its name from `creator`, which may be NULL. */
struct task *task_table_add(struct task_table *table, pid_t pid, pid_t tid, const struct task *creator, u64 time);
/* Ends the process's threads, and returns the only thread of what it has become. */
struct task *task_table_exec(struct task_table *table, pid_t pid, const char *name, u64 time);
void task_table_rename(struct task_table *table, struct task *task, const char *name);
/* Renames its process too. */
void task_table_name_process(struct task_table *table, struct task *task, const char *name);
/* Frees the task. True if that ended its process. */
bool task_table_end(struct task_table *table, struct task *task, u64 time);

/* Ends all its threads, if it is known. Returns the CPU time credited to it. */
u64 task_table_end_process(struct task_table *table, pid_t pid, u64 time);

static inline struct context task_context(const struct task *task)
{
    return (struct context){.process = task->process->entity, .thread = task->entity};
}
