/* The watcher's side of a takeover; record/takeover.h has the perf engine's. Both changes of hands happen while the
 * thread stands still, so each moment of its CPU time belongs to exactly one of the two. */
#include "base/os.h"
#include "record/ptrace/watch.h"

/* After this many stacks in a row that ptrace could not complete either, it is not worth its cost. */
enum { MOST_FRUITLESS = 64 };

void handover_begin(struct watch *watch, pid_t pid, pid_t tid)
{
    struct watched_process *process = roster_process(&watch->roster, pid) ?: roster_add_process(&watch->roster, pid);
    if (!process)
        return;
    struct watched_thread *thread = roster_thread(&watch->roster, tid);
    if (!thread || thread->process != process)
        thread = roster_add_thread(&watch->roster, process, tid);
    thread->is_sampled = true;
    thread->active_at = watch->now;
    thread->fruitless_samples = 0;
    thread->due_at = 0;
}

static void hand_back(struct watched_thread *thread, struct task *task, u64 time, bool refuse)
{
    thread->is_sampled = false;
    if (!task)
        return;
    if (task->takeover.until == TAKEOVER_OPEN)
        task->takeover.until = time;
    task->takeover.state = refuse ? TAKEOVER_REFUSED : TAKEOVER_NONE;
}

bool handover_at_stop(struct watch *watch, struct watched_thread *thread, enum stack_end end, u64 time)
{
    SCOPED_LOCK(&watch->collector->lock);
    struct task *task = watch_task(watch, thread);
    enum takeover_state state = task ? task->takeover.state : TAKEOVER_NONE;
    if (state == TAKEOVER_WANTED) {
        task->takeover.state = TAKEOVER_ACTIVE;
        task->takeover.from = time;
        task->takeover.until = TAKEOVER_OPEN;
        builder_note(&watch->collector->builder, NOTE_METHOD,
                     "Threads whose stacks lay beyond perf's reach were sampled with ptrace for that time.");
        return false;
    }
    bool is_ours = state == TAKEOVER_ACTIVE || state == TAKEOVER_UNWANTED;
    thread->fruitless_samples = end == STACK_WHOLE || end == STACK_TOO_DEEP ? 0 : thread->fruitless_samples + 1;
    if (state != TAKEOVER_ACTIVE || thread->fruitless_samples == MOST_FRUITLESS)
        hand_back(thread, task, time, state == TAKEOVER_ACTIVE);
    return is_ours;
}

void handover_give_up(struct watch *watch, struct watched_thread *thread, bool refuse)
{
    SCOPED_LOCK(&watch->collector->lock);
    if (thread->is_sampled)
        hand_back(thread, watch_task(watch, thread), monotonic_ns(), refuse);
}
