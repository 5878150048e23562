/* Nothing tells the watcher of a fork, an exec or an exit, because nothing is traced between samples. It polls.
 * What lives and dies between two ticks is seen only in the CPU clocks, and becomes [unsampled]. */
#include <unistd.h>

#include "base/os.h"
#include "base/text.h"
#include "record/ptrace/watch.h"

enum {
    /* With more threads than this, the quiet ones are looked at only when their process's clock gives a reason. */
    FEW_THREADS = 32,
    /* Up to this many keep their files open, if that leaves enough descriptors for all else. */
    MANY_THREADS = 128,
    SPARE_DESCRIPTORS = 128,
    /* Looking at all threads of a process gets at most one part in this many of the time. */
    FULL_LOOK_SHARE = 10,
};
static const u64 QUIET_NS = 200 * NS_PER_MS, LONGEST_NEGLECT_NS = 250 * NS_PER_MS;

static bool follows_all(const struct watch *watch)
{
    return watch->setup.is_engine || watch_times_waits(watch);
}

static bool has_past(const struct watch *watch)
{
    return watch->is_first_tick && watch->setup.is_attached;
}

static void add_children(struct watch *watch, struct thread_files *files, const struct watched_thread *parent,
                         bool are_strangers)
{
    SCOPED(vector_deinit) id_vector children = {0};
    thread_read_children(files, &children);
    VECTOR_EACH (child, &children) {
        pid_t pid = (pid_t)*child;
        struct proc_status status;
        if (are_strangers && pid != watch->setup.pid)
            map_put(&watch->strangers, *child, 1);
        if (map_get(&watch->strangers, *child) || roster_process(&watch->roster, pid) ||
            !proc_read_status(pid, &status) || proc_has_ended(&status) || !roster_add_process(&watch->roster, pid))
            continue;
        SCOPED_LOCK(&watch->collector->lock);
        struct task *task =
            task_table_add(&watch->ledger->table, pid, pid, parent ? watch_task(watch, parent) : NULL, watch->now);
        task_table_name_process(&watch->ledger->table, task, status.name.text);
    }
}

/* Beside the perf engine, that one finds the processes. */
static void add_tracked_processes(struct watch *watch)
{
    SCOPED_LOCK(&watch->collector->lock);
    MAP_EACH (struct process, process, &watch->ledger->table.processes)
        if (!roster_process(&watch->roster, process->pid))
            roster_add_process(&watch->roster, process->pid);
}

static void add_new_threads(struct watch *watch, struct watched_process *process)
{
    SCOPED(vector_deinit) id_vector tids = {0};
    proc_list(process->pid, "task", &tids);
    VECTOR_EACH (tid, &tids) {
        const struct watched_thread *known = roster_thread(&watch->roster, (pid_t)*tid);
        if (known && known->process == process)
            continue;
        struct watched_thread *thread = roster_add_thread(&watch->roster, process, (pid_t)*tid);
        thread->is_sampled = watch->setup.is_engine;
        if (has_past(watch) && thread_read_times(&thread->files, &thread->times))
            thread->sampled = thread->times;
    }
}

static void end_thread(struct watch *watch, struct watched_thread *thread)
{
    if (thread->has_ended)
        return;
    thread->has_ended = true;
    waits_end(watch, thread);
    if (!watch->setup.is_engine) {
        handover_give_up(watch, thread, false);
        return;
    }
    SCOPED_LOCK(&watch->collector->lock);
    struct task *task = watch_task(watch, thread);
    if (task)
        task_table_end(&watch->ledger->table, task, watch->now);
}

static void note_exec(struct watch *watch, struct watched_thread *survivor, const struct proc_status *status)
{
    struct watched_process *process = survivor->process;
    remote_space_reset(&process->space);
    process->is_vetted = false;
    process->has_haskell = false;
    waits_end(watch, survivor);
    /* A thread that execs takes the main thread's number, and brings its own counters. */
    if (process->threads.count > 1 && thread_read_times(&survivor->files, &survivor->times))
        survivor->has_ended = survivor->is_zombie = false;
    survivor->sampled = survivor->times;
    survivor->due_at = 0;
    survivor->is_sampled |= watch->setup.is_engine;
    if (!watch->setup.is_engine) {
        handover_give_up(watch, survivor, false);
        return;
    }
    SCOPED_LOCK(&watch->collector->lock);
    task_table_exec(&watch->ledger->table, process->pid, status->name.text, watch->now);
}

static void count_cpu(struct watch *watch, struct watched_thread *thread, const struct proc_status *status,
                      const struct thread_times *before)
{
    struct task_table *table = &watch->ledger->table;
    SCOPED_LOCK(&watch->collector->lock);
    struct task *task = task_table_get(table, thread->process->pid, thread->tid, watch->now);
    if (status->layout && !text_equals(status->name.text, thread->name.text)) {
        thread->name = status->name;
        task_table_rename(table, task, status->name.text);
    }
    thread->context = task_context(task);
    task->process->layout = thread->process->layout;
    thread->process->context.process = thread->context.process;
    watch_count_times(watch, thread, task, before);
}

/* Returns how many threads its process has, or 0 if it is gone. */
static size_t look_at_thread(struct watch *watch, struct watched_thread *thread)
{
    struct watched_process *process = thread->process;
    struct proc_status status;
    if (!thread_read_status(&thread->files, &status))
        return 0;
    if (status.layout && status.layout != process->layout && thread->tid == process->pid) {
        if (process->layout)
            note_exec(watch, thread, &status);
        process->layout = status.layout;
    }
    if (thread->has_ended || thread->hold)
        return status.thread_count;

    struct thread_times before = thread->times;
    if (!thread_read_times(&thread->files, &thread->times)) {
        thread->times = before;
        return 0;
    }
    bool is_active = status.state == 'R' || before.cpu != thread->times.cpu || !thread->active_at;
    thread->core = status.core;
    thread->busy_at =
        thread->times.cpu > before.cpu + (watch->now - watch->last_census) / 16 ? watch->now : thread->busy_at;
    thread->was_blocked = thread->is_blocked;
    thread->is_blocked = status.state != 'R';
    if (is_active && watch->setup.is_engine)
        count_cpu(watch, thread, &status, &before);
    thread->is_zombie = status.state == 'Z' || status.state == 'X';
    if (thread->is_zombie)
        return status.thread_count;
    if (is_active)
        thread->active_at = watch->now;
    if (thread->is_sampled && !process->takes_turns)
        sampler_consider(watch, thread, &status);
    if (watch_times_waits(watch) && !thread->hold)
        waits_look(watch, thread);
    if (is_active && watch->setup.is_engine)
        add_children(watch, &thread->files, thread, has_past(watch));
    return status.thread_count;
}

struct headcount {
    size_t reported; /* by the kernel; 0 if no thread was looked at */
    bool has_losses;
};

static void look_at_threads(struct watch *watch, struct watched_process *process, size_t first, bool is_full,
                            struct headcount *count)
{
    for (size_t i = first; i < process->threads.count; i++) {
        struct watched_thread *thread = process->threads.items[i];
        if (!is_full && watch->now - thread->active_at > QUIET_NS)
            continue;
        size_t reported = look_at_thread(watch, thread);
        if (watch->roster.by_tid.count > watch->most_open_threads)
            thread_files_close(&thread->files);
        count->reported = reported ?: count->reported;
        count->has_losses |= !reported;
        thread->is_gone = !reported;
        if (watch->held.count)
            sampler_serve(watch, false);
    }
}

/* This follows the search for new threads, so that a process does not seem to end between two of its threads.
 * Returns whether any is left. */
static bool remove_gone_threads(struct watch *watch, struct watched_process *process)
{
    bool is_alive = false;
    for (size_t i = process->threads.count; i--;) {
        struct watched_thread *thread = process->threads.items[i];
        bool is_done = thread->is_gone || !(follows_all(watch) || thread->is_sampled);
        if (is_done || thread->is_zombie)
            end_thread(watch, thread);
        is_alive |= !thread->has_ended;
        if (is_done)
            roster_remove_thread(&watch->roster, process, i);
    }
    return is_alive;
}

static void book_unseen_threads(struct watch *watch, struct watched_process *process, u64 clock)
{
    u64 unexplained = excess(clock, process->explained);
    if (unexplained < watch->period || !process->context.process)
        return;
    process->explained += unexplained;
    SCOPED_LOCK(&watch->collector->lock);
    ledger_unsampled(watch->ledger, process->context, watch->now, unexplained, REASON_SHORT_THREADS);
}

static bool needs_full_look(const struct watch *watch, const struct watched_process *process, u64 clock)
{
    if (watch->roster.by_tid.count <= FEW_THREADS || !follows_all(watch) || !clock)
        return true;
    bool has_reason = excess(clock, process->explained) >= watch->period / 2 ||
                      watch->now - process->last_full_look > LONGEST_NEGLECT_NS;
    return has_reason && watch->now >= process->next_full_look;
}

/* False once the process has ended. */
static bool look_at_process(struct watch *watch, struct watched_process *process)
{
    /* The clock is read first, so that what the threads do not explain afterwards was none of theirs. */
    u64 started = monotonic_ns(), clock = clock_ns(process->clock);
    if (has_past(watch))
        process->explained = clock;
    bool is_full = needs_full_look(watch, process, clock);
    struct headcount count = {0};
    look_at_threads(watch, process, 0, is_full, &count);
    size_t known = process->threads.count;
    if (follows_all(watch) && (count.has_losses || (count.reported ? count.reported != known : is_full))) {
        add_new_threads(watch, process);
        look_at_threads(watch, process, known, true, &count);
    }
    if (is_full) {
        process->last_full_look = watch->now;
        process->next_full_look = started + FULL_LOOK_SHARE * (monotonic_ns() - started);
        if (watch->setup.is_engine)
            book_unseen_threads(watch, process, clock);
        else
            process->explained = clock;
    }
    return remove_gone_threads(watch, process) || (follows_all(watch) && count.reported > process->threads.count);
}

void census_begin(struct watch *watch)
{
    thread_files_init(&watch->own_files, getpid(), getpid());
    watch->is_first_tick = true;
    watch->most_open_threads =
        MIN(excess((u64)getdtablesize(), SPARE_DESCRIPTORS) / (THREAD_FILE_COUNT + 1), MANY_THREADS);
    if (follows_all(watch))
        roster_add_process(&watch->roster, watch->setup.pid);
    if (watch->setup.is_engine && !watch->setup.is_attached)
        add_children(watch, &watch->own_files, NULL, true);
}

/* A process may be gone before any of its threads was looked at. */
static void end_process(struct watch *watch, size_t index)
{
    SCOPED_LOCK(&watch->collector->lock);
    if (watch->setup.is_engine)
        task_table_end_process(&watch->ledger->table, watch->roster.processes.items[index]->pid, watch->now);
    roster_remove_process(&watch->roster, index);
}

void census_take(struct watch *watch)
{
    if (watch_times_waits(watch) && !watch->setup.is_engine)
        add_tracked_processes(watch);
    for (size_t i = 0; i < watch->roster.processes.count;) {
        if (look_at_process(watch, watch->roster.processes.items[i]))
            i++;
        else
            end_process(watch, i);
    }
    /* Orphans of the command become the recorder's own children. */
    if (watch->setup.is_engine && !watch->setup.is_attached)
        add_children(watch, &watch->own_files, NULL, false);
    watch->is_first_tick = false;
    watch->last_census = watch->now;
}

void census_end(struct watch *watch)
{
    MAP_EACH (struct watched_thread, thread, &watch->roster.by_tid) {
        waits_end(watch, thread);
        if (!watch->setup.is_engine)
            handover_give_up(watch, thread, false);
    }
}
