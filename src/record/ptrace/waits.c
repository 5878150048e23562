/* A thread's life is CPU time, waiting for a core, and being blocked. The kernel counts the first two, so the third
 * is known exactly whenever the thread is found blocked. It goes to the stack at which it is found, which is read
 * without waking it. */
#include "base/os.h"
#include "record/ptrace/repair.h"
#include "record/ptrace/watch.h"

enum { MOST_USELESS_STOPS = 3 };
/* A long wait is stored in pieces, so that it shows in a selection by time. More threads make longer pieces. */
static const u64 SHORTEST_PIECE_NS = 50 * NS_PER_MS, PIECE_PER_THREAD_NS = 500 * NS_PER_US;

static void add_wait(struct watch *watch, const struct watched_thread *thread, enum thread_state state, u64 start,
                     u64 length, struct stored_stack stack, u64 looks)
{
    struct observation observation = {start, length, watch->ledger->wall_metric, thread->context, length};
    observation.context.state = state;
    if (length)
        collector_add(watch->collector, observation, stack, looks);
}

static void flush(struct watch *watch, struct watched_thread *thread)
{
    struct wait_record *wait = &thread->wait;
    u64 queued = excess(thread->times.waited_for_core, wait->waited_for_core);
    SCOPED_LOCK(&watch->collector->lock);
    add_wait(watch, thread, STATE_BLOCKED, wait->pending_since, wait->pending_ns, wait->stack, wait->pending_looks);
    if (queued)
        add_wait(watch, thread, STATE_RUNNABLE, excess(watch->now, queued), queued,
                 collector_marker_stack(watch->collector, MARKER_WAITING_FOR_CORE), 0);
    wait->waited_for_core += queued;
    wait->pending_ns = wait->pending_looks = 0;
    wait->last_flush = watch->now;
}

static u64 own_time(const struct thread_times *times)
{
    return times->cpu + times->waited_for_core;
}

static u64 unaccounted(const struct watched_thread *thread, u64 now)
{
    return excess(now - thread->wait.origin, own_time(&thread->times) + thread->wait.accounted);
}

static void add_to_present_block(struct wait_record *wait, u64 length, u64 now)
{
    if (!wait->pending_ns)
        wait->pending_since = excess(now, length);
    wait->pending_ns += length;
    wait->accounted += length;
}

static void add_unseen_blocks(struct watch *watch, struct watched_thread *thread, u64 length)
{
    thread->wait.accounted += length;
    SCOPED_LOCK(&watch->collector->lock);
    if (length)
        add_wait(watch, thread, STATE_BLOCKED, excess(watch->now, length), length,
                 collector_unsampled_stack(watch->collector, REASON_SHORT_WAITS), 0);
}

/* A quiet thread is looked at seldom, but soon after it has run. So its last block lasted nearly until now. */
static void close_block(struct watch *watch, struct watched_thread *thread, u64 now)
{
    struct wait_record *wait = &thread->wait;
    if (wait->stack.node) {
        u64 unseen = excess(now - wait->last_look, 2 * watch->interval), available = unaccounted(thread, now);
        add_to_present_block(wait, MIN(unseen, available), now);
        flush(watch, thread);
    }
    wait->stack.node = 0;
}

static void store_stack(struct watch *watch, struct watched_thread *thread)
{
    SCOPED_LOCK(&watch->collector->lock);
    thread->wait.stack =
        collector_store_stack(watch->collector, thread->context.process, &watch->unwinder.walker.stack);
}

/* Without waking it only sp and pc can be had, and code that keeps a frame pointer needs that too. A stop gives it,
 * but restarts the call, which is harmless only if no timeout is lengthened by more than a moment. */
static bool may_stop_for_registers(const struct watch *watch, const struct watched_thread *thread,
                                   const struct system_call *call, u64 now)
{
    bool has_just_blocked = thread->wait.last_look && now - thread->wait.last_look <= 2 * watch->period;
    bool is_harmless = system_call_keeps_deadline(call) ||
                       (has_just_blocked && system_call_holds_no_data(thread->process->pid, thread->tid, call));
    return watch->setup.may_trace && thread->wait.useless_stops < MOST_USELESS_STOPS && is_harmless &&
           !has_own_sandbox(thread->tid);
}

/* False if the thread woke before its stack was read. */
static bool open_block(struct watch *watch, struct watched_thread *thread, u64 now)
{
    struct remote_space *space = &thread->process->space;
    struct system_call call = {.number = -1};
    struct registers registers = {0};
    bool is_readable = thread_read_system_call(&thread->files, &call, &registers);
    if (is_readable)
        sampler_unwind(watch, thread, registers, now);
    struct thread_times after;
    if (!thread_read_times(&thread->files, &after) || after.runs != thread->times.runs)
        return false;
    thread->wait.runs = after.runs;
    if (!is_readable && proc_is_protected(thread->tid)) {
        SCOPED_LOCK(&watch->collector->lock);
        thread->wait.stack = collector_unsampled_stack(watch->collector, REASON_FORBIDDEN);
        return true;
    }
    if (!is_readable || !remote_unwind_confirm(&watch->unwinder, space, thread->tid, now))
        return false;
    store_stack(watch, thread);
    if (watch->unwinder.walker.stack.end == STACK_NO_RULE && may_stop_for_registers(watch, thread, &call, now))
        sampler_hold(watch, thread, HOLD_FOR_WAIT, -1);
    return true;
}

void waits_take_stopped_stack(struct watch *watch, struct watched_thread *thread, const struct thread_times *times)
{
    struct wait_record *wait = &thread->wait;
    /* It has run once to stop, unless it woke by itself, and will run once more to block again. */
    if (!wait->stack.node || times->runs > wait->runs + 1)
        return;
    wait->runs = times->runs + 1;
    wait->useless_stops = watch->unwinder.walker.stack.end == STACK_WHOLE ? 0 : wait->useless_stops + 1;
    store_stack(watch, thread);
}

/* False while the profile does not know the thread. */
static bool begin_watching(struct watch *watch, struct watched_thread *thread, u64 now)
{
    SCOPED_LOCK(&watch->collector->lock);
    const struct task *task = watch_task(watch, thread);
    if (!task)
        return thread->wait.origin != 0;
    thread->context = task_context(task);
    if (thread->wait.origin)
        return true;
    /* The perf engine tells of a thread late, but knows when it began. */
    u64 start = watch->collector->origin + watch->collector->profile.entities.items[task->entity].start;
    bool is_from_start = !watch->setup.is_engine && !watch->is_first_tick && own_time(&thread->times) < now - start;
    thread->wait = (struct wait_record){
        .origin = is_from_start ? start : now - own_time(&thread->times),
        .waited_for_core = is_from_start ? 0 : thread->times.waited_for_core,
        .last_flush = now,
    };
    return true;
}

void waits_look(struct watch *watch, struct watched_thread *thread)
{
    struct wait_record *wait = &thread->wait;
    u64 now = monotonic_ns();
    if (!begin_watching(watch, thread, now))
        return;
    if (thread->times.runs > wait->runs || (!thread->is_blocked && thread->times.runs == wait->runs))
        close_block(watch, thread, now);
    if (thread->is_blocked && wait->stack.node) {
        add_to_present_block(wait, unaccounted(thread, now), now);
        wait->pending_looks++;
    } else if (thread->is_blocked && open_block(watch, thread, now)) {
        u64 most = MAX(MOST_INTERVALS * watch->interval, wait->last_look ? now - wait->last_look : UINT64_MAX);
        add_unseen_blocks(watch, thread, excess(unaccounted(thread, now), most));
        add_to_present_block(wait, unaccounted(thread, now), now);
        wait->pending_looks++;
    }
    wait->last_look = now;
    if (excess(watch->now, wait->last_flush) >= SHORTEST_PIECE_NS + PIECE_PER_THREAD_NS * watch->roster.by_tid.count)
        flush(watch, thread);
}

void waits_end(struct watch *watch, struct watched_thread *thread)
{
    if (!thread->wait.origin)
        return;
    close_block(watch, thread, monotonic_ns());
    flush(watch, thread);
    thread->wait = (struct wait_record){0};
}
