/* GHC's threads meet for a collection thousands of times a second. While the watcher holds one, or keeps it off its
 * core, the others soon spin waiting for it, and a look at them then would show our own doing. So each tick begins with
 * a look at just one. With no core to spare the watcher wakes on that thread's core, which freezes it at a fair moment.
 */
#include <sched.h>

#include "record/ptrace/watch.h"

void turns_begin(struct watch *watch)
{
    watch->pinned_to = -1;
    sched_getaffinity(0, sizeof watch->own_cores, &watch->own_cores);
}

void turns_take(struct watch *watch)
{
    struct watched_thread *thread = watch->next_turn ? roster_thread(&watch->roster, watch->next_turn) : NULL;
    struct proc_status status;
    if (!thread || !thread->is_sampled || thread->hold || !thread_read_status(&thread->files, &status))
        return;
    thread->core = status.core;
    thread->last_turn = watch->now;
    if (status.state == 'R' && !status.is_exiting && status.layout == thread->process->layout &&
        (watch->pinned_to < 0 || watch->pinned_to == status.core))
        sampler_hold(watch, thread, HOLD_FOR_CPU, status.core);
}

static void move_to(struct watch *watch, int core)
{
    cpu_set_t cores = watch->own_cores;
    core = watch_may_use_core(watch, core) ? core : -1;
    if (core == watch->pinned_to)
        return;
    if (core >= 0) {
        CPU_ZERO(&cores);
        CPU_SET(core, &cores);
    }
    watch->cannot_move = sched_setaffinity(0, sizeof cores, &cores) != 0;
    watch->pinned_to = watch->cannot_move ? -1 : core;
}

static size_t count_busy(const struct watch *watch, const struct watched_process *process)
{
    size_t busy = 0;
    for (size_t i = 0; process->has_haskell && i < process->threads.count; i++)
        busy += watch_is_busy(watch, process->threads.items[i]);
    return busy;
}

static void plan_haskell_turn(struct watch *watch)
{
    const struct watched_thread *next = NULL;

    watch->turns = 0;
    VECTOR_EACH (process, &watch->roster.processes) {
        size_t busy = count_busy(watch, *process);
        (*process)->takes_turns = busy > 1;
        if (busy < 2)
            continue;
        watch->turns += busy;
        VECTOR_EACH (each, &(*process)->threads) {
            const struct watched_thread *thread = *each;
            if (thread->is_sampled && !thread->hold && watch_is_busy(watch, thread) &&
                (!next || thread->last_turn < next->last_turn))
                next = thread;
        }
    }
    watch->next_turn = next ? next->tid : 0;
    watch->all_take_turns = watch->turns && watch->roster.processes.count == 1;
    if (next)
        move_to(watch, next->visits.left || watch->turns >= (size_t)CPU_COUNT(&watch->own_cores) ? next->core : -1);
}

void turns_plan(struct watch *watch)
{
    plan_haskell_turn(watch);
    watch->is_visiting = false;
    if (watch->turns)
        return;
    move_to(watch, visits_plan(watch));
    watch->is_visiting = watch->pinned_to >= 0;
}
