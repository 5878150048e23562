#include <errno.h>
#include <sched.h>

#include "base/os.h"
#include "record/library/service.h"
#include "record/ptrace/repair.h"
#include "record/ptrace/watch.h"

enum {
    /* A thread runs this many times as long as it stands still for us, which keeps its loss under 5%. */
    RUN_PER_STALL = 27,
    MOST_HELD = 64,
    LASTING_REFUSALS = 4,
};
/* A thread on another core stops within this, which is sooner than the watcher could sleep and wake. */
static const u64 SPIN_NS = 60 * NS_PER_US;
static const u64 RETRY_NS = 50 * NS_PER_MS;

static void explain_gap(struct watch *watch, struct watched_thread *thread, const char *cause, const char *advice)
{
    SCOPED_LOCK(&watch->collector->lock);
    struct task *task = watch_task(watch, thread);
    if (!task)
        return;
    const struct profile *profile = &watch->collector->profile;
    const char *name = profile_text(profile, profile->entities.items[task->process->entity].name);
    builder_note(&watch->collector->builder, NOTE_WARNING, "%s %s, so %s.%s", name, cause,
                 watch->setup.is_engine ? "its time is " UNSAMPLED_NAME : "its deep stacks stay " CUT_NAME, advice);
    task->is_forbidden = watch->setup.is_engine;
}

static bool is_safe_to_trace(struct watch *watch, struct watched_thread *thread)
{
    struct watched_process *process = thread->process;
    if (!process->is_vetted) {
        remote_space_refresh(&process->space, &watch->collector->images, thread->tid, watch->now);
        process->sanitizer = find_sanitizer(&process->space.space, thread->tid, &watch->sanitizers);
        process->is_vetted = true;
    }
    return process->sanitizer < (watch->setup.is_engine ? SANITIZER_LEAK_CHECK : SANITIZER_HARMLESS);
}

static void spin_until_served(struct watch *watch, const struct watched_thread *thread)
{
    do
        sampler_serve(watch, false);
    while (thread->hold && monotonic_ns() - thread->held_since < SPIN_NS);
}

static void cannot_sample(struct watch *watch, struct watched_thread *thread, const char *cause, const char *advice)
{
    explain_gap(watch, thread, cause, advice);
    thread->due_at = watch->now + RETRY_NS;
    if (!watch->setup.is_engine)
        handover_give_up(watch, thread, true);
}

bool sampler_hold(struct watch *watch, struct watched_thread *thread, enum hold purpose, int core)
{
    if (!watch->setup.may_trace || watch->held.count >= MOST_HELD)
        return false;
    if (!is_safe_to_trace(watch, thread)) {
        if (purpose == HOLD_FOR_CPU && watch->setup.is_engine)
            cannot_sample(watch, thread, "has LeakSanitizer, which ptrace would make fail",
                          " Set ASAN_OPTIONS=detect_leaks=0 to have it sampled.");
        else if (purpose == HOLD_FOR_CPU)
            cannot_sample(watch, thread, "is built with a sanitizer and is not taken over by ptrace", "");
        return false;
    }
    bool is_elsewhere = core != sched_getcpu();
    watch->shared_core_at = is_elsewhere ? watch->shared_core_at : watch->now;
    watch->stops++;
    bool has_time = !watch_shares_core(watch);
    if (has_time && thread->last_sp)
        remote_unwind_rehearse(&watch->unwinder, &thread->process->space, thread->tid, thread->last_sp);
    thread->held_on = is_elsewhere ? core : -1;
    if (thread->held_on >= 0)
        core_warmers_spin(&watch->warmers, core);
    int failure = tracee_interrupt(thread->process->pid, thread->tid);
    /* A thread also refuses for a moment while it execs or exits. */
    thread->refusals = failure == EPERM ? MIN(thread->refusals + 1, LASTING_REFUSALS) : 0;
    if (thread->refusals == LASTING_REFUSALS && purpose == HOLD_FOR_CPU)
        cannot_sample(watch, thread, why_untraceable(thread->tid), "");
    if (failure)
        return false;
    thread->hold = purpose;
    thread->held_since = monotonic_ns();
    vector_push(&watch->held, (u32)thread->tid);
    if (has_time)
        spin_until_served(watch, thread);
    return true;
}

/* A thread that is queued for a core is in state R too, and has nothing new to show. */
static bool has_run_enough(const struct watch *watch, const struct watched_thread *thread)
{
    u64 used = excess(thread->times.cpu, thread->sampled.cpu);
    /* A new process gets a moment to exec, since a setuid program gains nothing if it is traced just then. */
    if (!thread->sampled.runs && !thread->sampled.cpu)
        return used >= watch->period / 2;
    /* Its CPU time is not updated while it stays on the core. */
    return used >= watch->period / 4 || (!used && thread->times.runs > thread->sampled.runs);
}

void sampler_consider(struct watch *watch, struct watched_thread *thread, const struct proc_status *status)
{
    /* Only a running thread is stopped, so that no timeout starts over again and again. */
    if (status->state == 'R' && !status->is_exiting && status->layout && watch->now >= thread->due_at &&
        has_run_enough(watch, thread) && visits_allow_stop(watch, thread, status))
        sampler_hold(watch, thread, HOLD_FOR_CPU, status->core);
}

/* A thread that was only waking up shows where it slept, and not where it used the CPU. */
static bool was_only_waking(const struct watched_thread *thread, const struct tracee_stop *stop,
                            const struct thread_times *times)
{
    struct system_call call;
    return times->runs != thread->times.runs && arch_system_call(&stop->registers, &call) &&
           !system_call_was_interrupted(&call) &&
           (system_call_only_waits(&call) || (thread->was_blocked && system_call_receives(&call)));
}

static void add_sample(struct watch *watch, struct watched_thread *thread, const struct thread_times *times, u64 time)
{
    struct thread_times before = thread->times;
    u64 used = excess(times->cpu, thread->sampled.cpu);
    thread->busy_at = times->cpu > before.cpu + watch->period / 4 ? watch->now : thread->busy_at;
    thread->sampled = thread->times = *times;
    SCOPED_LOCK(&watch->collector->lock);
    struct task *task = watch_task(watch, thread);
    if (!task)
        return;
    if (watch->setup.is_engine) {
        watch_count_times(watch, thread, task, &before);
        used = MIN(used, excess(task->cpu.counted, task->cpu.credited));
        task->is_forbidden = false;
    }
    task->open_ns = MOST_INTERVALS * MAX(thread->interval, watch->interval * MAX(watch->turns, 1));
    if (used)
        ledger_sample(watch->ledger, task, time, MIN(used, task->open_ns), &watch->unwinder.walker.stack);
}

static void note_repair(struct watch *watch, enum repair repair)
{
    if (repair < REPAIR_CONTINUED)
        return;
    SCOPED_LOCK(&watch->collector->lock);
    if (repair == REPAIR_CONTINUED)
        builder_note(&watch->collector->builder, NOTE_CHANGE,
                     "A long read or write was stopped for a sample, and finished by a few instructions that spent put "
                     "in the unused end of the program's vDSO.");
    else
        builder_note(&watch->collector->builder, NOTE_WARNING,
                     "A long read or write was stopped for a sample and returned early, as it would after Ctrl-Z.");
}

/* A stop costs a thread the way there, the time that we hold it, and the way back to its core. The last is known
 * only of the stop before, and is bounded because on a busy machine it would have waited anyway. */
static u64 cost_of_stop(const struct watched_thread *thread, const struct thread_times *times, u64 stopped_at)
{
    u64 held = monotonic_ns() - stopped_at, way_there = MIN(stopped_at - thread->held_since, SPIN_NS / 4);
    u64 way_back =
        times->runs == thread->sampled.runs + 1 ? excess(times->waited_for_core, thread->sampled.waited_for_core) : 0;
    return way_there + held + MIN(way_back, 2 * held);
}

/* The median of three, so that one slow sample, as when an unwind table is loaded, does not lower the rate. It falls
 * gradually, or after a short bad spell one sample would stand for as much time as a hundred others. */
static void schedule_next(struct watch *watch, struct watched_thread *thread, u64 stall)
{
    u64 low = MIN(thread->stalls[0], thread->stalls[1]), high = MAX(thread->stalls[0], thread->stalls[1]);
    u64 affordable = MAX(low, MIN(high, stall)) * RUN_PER_STALL;
    thread->interval = MIN(affordable, MAX(thread->interval, watch->period) * 3 / 2);
    thread->stalls[1] = thread->stalls[0];
    thread->stalls[0] = stall;
    /* Ticks come when they come, so what one sample is late the next may be early. */
    thread->due_at = MAX(thread->due_at, excess(watch->now, 2 * watch->period)) + thread->interval;
}

void sampler_unwind(struct watch *watch, struct watched_thread *thread, struct registers registers, u64 time)
{
    pthread_mutex_lock(&watch->collector->lock);
    library_service_poll(watch->collector->library);
    struct purpose purpose = library_service_purpose(watch->collector->library, watch_task(watch, thread), 0);
    pthread_mutex_unlock(&watch->collector->lock);
    remote_unwind(&watch->unwinder, &thread->process->space, thread->tid, registers, time);
    struct stack *stack = &watch->unwinder.walker.stack;
    stack->purpose = purpose;
    if (!stack->haskell.is_known)
        return;
    thread->process->has_haskell = true;
    SCOPED_LOCK(&watch->collector->lock);
    const struct task *task = watch_task(watch, thread);
    if (task)
        stack->purpose =
            haskell_threads_purpose(&watch->collector->haskell, &watch->collector->builder, task->process->entity,
                                    &stack->haskell, &watch->unwinder.memory.window);
}

static void serve_thread(struct watch *watch, struct watched_thread *thread, struct tracee_stop *stop)
{
    struct remote_space *space = &thread->process->space;
    u64 time = monotonic_ns();
    struct thread_times times = {0};
    bool is_wanted = thread_read_times(&thread->files, &times) &&
                     !(stop->has_registers && thread->hold == HOLD_FOR_CPU && was_only_waking(thread, stop, &times));
    if (is_wanted) {
        struct registers registers = {0};
        if (stop->has_registers)
            registers_from_thread(&stop->registers, &registers);
        thread->last_sp = registers.value[ARCH_SP];
        sampler_unwind(watch, thread, registers, time);
    }
    if (is_wanted && thread->hold == HOLD_FOR_CPU && !watch->setup.is_engine &&
        !handover_at_stop(watch, thread, watch->unwinder.walker.stack.end, time)) {
        thread->sampled = times;
        is_wanted = false;
    }
    enum repair repair = repair_system_call(stop, remote_space_spare_code(space));
    tracee_release(stop);
    core_warmers_rest(&watch->warmers, thread->held_on);

    thread->wait.accounted += thread->hold == HOLD_FOR_CPU ? monotonic_ns() - time : 0;
    schedule_next(watch, thread, cost_of_stop(thread, &times, time));
    note_repair(watch, repair);
    if (thread->hold == HOLD_FOR_CPU)
        visits_note_sample(thread, stop);
    if (!is_wanted || !remote_unwind_confirm(&watch->unwinder, space, thread->tid, time))
        return;
    if (thread->hold == HOLD_FOR_CPU)
        add_sample(watch, thread, &times, time);
    else
        waits_take_stopped_stack(watch, thread, &times);
}

static void forget_hold(struct watch *watch, size_t index)
{
    struct watched_thread *thread = roster_thread(&watch->roster, (pid_t)watch->held.items[index]);
    if (thread)
        thread->hold = HOLD_NONE;
    vector_swap_remove(&watch->held, index);
}

void sampler_serve(struct watch *watch, bool wait)
{
    struct tracee_stop stop;
    for (; tracee_next_stop(wait, &stop); wait = false) {
        struct watched_thread *thread = roster_thread(&watch->roster, stop.tid);
        /* A thread that execs on its way to the stop arrives under another number. */
        if (thread && thread->hold) {
            serve_thread(watch, thread, &stop);
        } else {
            repair_system_call(&stop, 0);
            tracee_release(&stop);
        }
        for (size_t i = watch->held.count; i--;)
            if (watch->held.items[i] == (u32)stop.tid)
                forget_hold(watch, i);
    }
    if (wait && errno == ECHILD)
        sampler_forget_dead(watch);
}

void sampler_forget_dead(struct watch *watch)
{
    for (size_t i = watch->held.count; i--;)
        if (!tracee_is_held((pid_t)watch->held.items[i]))
            forget_hold(watch, i);
}
