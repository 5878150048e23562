/* The watcher's state, and the parts that work on it. Private to this folder. */
#pragma once

#include <sched.h>

#include "record/ptrace/core_warmers.h"
#include "record/ptrace/roster.h"
#include "record/ptrace/tracee.h"
#include "record/ptrace/watcher.h"

/* An observation stands for at most this many of its intervals. More is [unsampled]. */
enum { MOST_INTERVALS = 8 };

struct watch {
    struct watcher_setup setup;
    struct ledger *ledger;
    struct collector *collector;
    u64 period;   /* as asked for */
    u64 interval; /* between ticks: longer where they take long */
    u64 now;      /* the start of this tick */
    bool is_first_tick, all_take_turns;
    u64 last_census;
    size_t stops;       /* in this tick */
    u64 shared_core_at; /* the last tick in which the watcher had pushed a thread off its core */
    struct roster roster;
    struct remote_unwinder unwinder;
    struct core_warmers warmers;
    id_vector held;  /* threads that were interrupted and have not stopped yet */
    pid_t next_turn; /* or 0 */
    size_t turns;    /* how many threads take them */
    int pinned_to;   /* the core that the watcher has moved to, or -1 */
    bool is_visiting, cannot_move;
    u64 visited_at; /* the last tick that found whom it had frozen */
    cpu_set_t own_cores;
    struct map sanitizers;
    struct map strangers; /* children, of ours or of an attached process, that are not the target's */
    struct thread_files own_files;
    size_t most_open_threads;
};

static inline bool watch_times_waits(const struct watch *watch)
{
    return watch->ledger->wall_metric != 0;
}

/* Whether the watcher has no core to itself, so that all it does is at the target's expense. */
static inline bool watch_shares_core(const struct watch *watch)
{
    return watch->now - watch->shared_core_at <= 2 * watch->interval;
}

static inline bool watch_may_use_core(const struct watch *watch, int core)
{
    return core >= 0 && core < CPU_SETSIZE && CPU_ISSET(core, &watch->own_cores);
}

static inline bool watch_is_busy(const struct watch *watch, const struct watched_thread *thread)
{
    return watch->now - thread->busy_at < 40 * NS_PER_MS;
}

/* The thread's task, unless the profile does not know it yet or any longer. The caller holds the collector's lock. */
static inline struct task *watch_task(const struct watch *watch, const struct watched_thread *thread)
{
    struct task *task = task_table_find(&watch->ledger->table, thread->tid);
    return task && task->process->pid == thread->process->pid ? task : NULL;
}

/* Tells the ledger how the thread's counters have grown. The caller holds the collector's lock. */
static inline void watch_count_times(struct watch *watch, const struct watched_thread *thread, struct task *task,
                                     const struct thread_times *before)
{
    u64 used = excess(thread->times.cpu, before->cpu);
    thread->process->explained += used;
    ledger_count(watch->ledger, task, used);
    watch->ledger->runnable_ns += excess(thread->times.waited_for_core, before->waited_for_core);
}

/* census.c: finds processes and threads, and looks at those that are worth it. */
void census_begin(struct watch *watch); /* before the target is let go */
void census_take(struct watch *watch);
void census_end(struct watch *watch);

/* sampler.c: stops threads and takes their stacks. */
void sampler_consider(struct watch *watch, struct watched_thread *thread, const struct proc_status *status);
/* False if the thread must not or cannot be stopped. */
bool sampler_hold(struct watch *watch, struct watched_thread *thread, enum hold purpose, int core);
/* Serves the threads that have stopped. With `wait`, it first sleeps until one has or a signal comes. */
void sampler_serve(struct watch *watch, bool wait);
void sampler_forget_dead(struct watch *watch);

/* turns.c: samples one thread in a tick, where they wait for each other all the time. */
void turns_begin(struct watch *watch);
/* First thing in a tick, and last. */
void turns_take(struct watch *watch);
void turns_plan(struct watch *watch);

/* visits.c: samples a thread from its own core, where it enters the kernel often. */
bool visits_allow_stop(struct watch *watch, struct watched_thread *thread, const struct proc_status *status);
void visits_note_sample(struct watched_thread *thread, const struct tracee_stop *stop);
/* Counts those that wait among the turns. Returns the core to wake on, or -1. */
int visits_plan(struct watch *watch);

/* handover.c: takes threads over from the perf engine, and hands them back. */
void handover_begin(struct watch *watch, pid_t pid, pid_t tid);
/* While the thread stands still. False if its sample is not ours to give. */
bool handover_at_stop(struct watch *watch, struct watched_thread *thread, enum stack_end end, u64 time);
/* `refuse` keeps the perf engine from asking again. */
void handover_give_up(struct watch *watch, struct watched_thread *thread, bool refuse);

/* waits.c: time off the CPU. */
void waits_look(struct watch *watch, struct watched_thread *thread);
/* The stack of a blocked thread that had to be stopped for it is in the unwinder. */
void waits_take_stopped_stack(struct watch *watch, struct watched_thread *thread, const struct thread_times *times);
void waits_end(struct watch *watch, struct watched_thread *thread);

/* Leaves the stack of a thread that stands still in the unwinder, with what it is working for. */
void sampler_unwind(struct watch *watch, struct watched_thread *thread, struct registers registers, u64 time);
