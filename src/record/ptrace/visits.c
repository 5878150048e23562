/* A stop that is asked for from another core takes microseconds to arrive, and any system call or page fault in that
 * time catches it first. A thread that enters the kernel often would seem to do nothing else. So for a spell it is
 * visited: the watcher sleeps on its core, where the timer freezes it at a fair moment. That costs more, and reaches
 * only one core in a tick. */
#include <unistd.h>

#include "base/os.h"
#include "record/ptrace/watch.h"

/* In samples. Start-up should not cost much, and the unfair samples between spells should stay few. */
enum { FIRST_SPELL = 8, SPELL_GROWTH = 4, LONGEST_SPELL = 2048 };
static const u64 FREQUENT_FAULT_NS = 50 * NS_PER_US, SWITCH_NS = 30 * NS_PER_US;

static bool awaits_visit(const struct watch *watch, const struct watched_thread *thread)
{
    return thread->visits.left && thread->is_sampled && watch_is_busy(watch, thread) &&
           watch_may_use_core(watch, thread->core);
}

/* One that was already queued stands wherever a wake-up from another core caught it, which is no fairer. */
static bool ran_until_this_tick(const struct watch *watch, const struct watched_thread *thread)
{
    u64 theirs = proc_last_ran(thread->tid);
    return !theirs || excess(proc_last_ran(gettid()), theirs) <= monotonic_ns() - watch->now + SWITCH_NS;
}

bool visits_allow_stop(struct watch *watch, struct watched_thread *thread, const struct proc_status *status)
{
    struct visit_record *visits = &thread->visits;
    u64 used = excess(thread->times.cpu, visits->times.cpu),
        queued = excess(thread->times.waited_for_core, visits->times.waited_for_core);
    visits->faults_often = excess(status->minor_faults, visits->faults) * FREQUENT_FAULT_NS > MAX(used, watch->period);
    visits->faults = status->minor_faults;
    visits->times = thread->times;
    if (!awaits_visit(watch, thread) || watch->cannot_move || watch->next_turn)
        return true;
    if (status->core != sched_getcpu() || !used || watch->visited_at == watch->now)
        return false;
    bool has_own_core = queued < used / 8 && used > (watch->now - watch->last_census) * 7 / 8;
    if (!has_own_core && !ran_until_this_tick(watch, thread))
        return false;
    watch->visited_at = watch->now;
    return true;
}

void visits_note_sample(struct watched_thread *thread, const struct tracee_stop *stop)
{
    struct visit_record *visits = &thread->visits;
    if (thread->held_on < 0) {
        visits->left -= visits->left > 0;
        return;
    }
    struct system_call call;
    bool is_suspect = visits->faults_often || (stop->has_registers && arch_system_call(&stop->registers, &call));
    if (is_suspect && visits->suspects && !visits->left)
        visits->left = visits->spell = MIN(MAX(visits->spell * SPELL_GROWTH, FIRST_SPELL), LONGEST_SPELL);
    visits->suspects = visits->suspects << 1 | is_suspect;
    visits->spell = visits->suspects ? visits->spell : 0;
}

int visits_plan(struct watch *watch)
{
    struct watched_thread *next = NULL;
    MAP_EACH (struct watched_thread, thread, &watch->roster.by_tid) {
        if (!awaits_visit(watch, thread))
            continue;
        watch->turns++;
        if (thread->due_at <= watch->now + watch->interval && (!next || thread->last_turn < next->last_turn))
            next = thread;
    }
    /* When it was let go, it may have moved to a core that was free. */
    struct proc_status status;
    if (!next || !thread_read_status(&next->files, &status))
        return -1;
    next->last_turn = watch->now;
    return status.core;
}
