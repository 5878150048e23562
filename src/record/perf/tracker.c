#include "record/perf/tracker.h"

#include <unistd.h>

#include "base/cursor.h"
#include "base/os.h"
#include "record/cores.h"
#include "record/library/service.h"

struct timed_record {
    u64 time;
    size_t offset;
};

struct record {
    u32 type;
    u16 misc;
    pid_t pid, tid; /* of the thread that was running */
    u64 time;
    const struct counter *counter;
    struct cursor body;
};

struct tracked_space {
    struct address_space space;
    u64 generation;
    bool is_in_exec; /* the new program has not begun, and the user registers are still the old one's */
};

enum { IDENTITY_SIZE = 3 * sizeof(u64), KERNEL_BUILD_ID_SIZE = 20 };

static struct record parse_record(const struct tracker *tracker, const char *bytes)
{
    const struct perf_event_header *header = (const struct perf_event_header *)bytes;
    struct record record = {.type = header->type, .misc = header->misc};
    struct cursor cursor = cursor_over(header + 1, header->size - sizeof *header);
    bool is_sample = header->type == PERF_RECORD_SAMPLE;
    u64 id = is_sample ? cursor_u64(&cursor) : 0;
    if (!is_sample)
        record.body = cursor_part(&cursor, excess(cursor.left, IDENTITY_SIZE));
    record.pid = (pid_t)cursor_u32(&cursor);
    record.tid = (pid_t)cursor_u32(&cursor);
    record.time = cursor_u64(&cursor);
    if (is_sample)
        record.body = cursor;
    record.counter = counter_set_find(tracker->counters, is_sample ? id : cursor_u64(&cursor));
    return record;
}

static void forget_space(struct tracker *tracker, pid_t pid)
{
    SCOPED_FREE struct tracked_space *tracked = map_get_pointer(&tracker->spaces, (u64)pid);
    if (tracked)
        address_space_deinit(&tracked->space);
    map_remove(&tracker->spaces, (u64)pid);
}

static struct tracked_space *new_space(struct tracker *tracker, pid_t pid)
{
    forget_space(tracker, pid);
    struct tracked_space *tracked = NEW(struct tracked_space);
    tracked->generation = tracker->generation;
    map_put_pointer(&tracker->spaces, (u64)pid, tracked);
    return tracked;
}

/* Where announcements were missed /proc has to do. If the process is gone by then, no name beats a wrong one. */
static struct tracked_space *space_of(struct tracker *tracker, const struct record *record)
{
    pid_t pid = record->pid;
    struct tracked_space *tracked = map_get_pointer(&tracker->spaces, (u64)pid);
    if (tracked && tracked->generation == tracker->generation)
        return tracked;
    tracked = tracked ?: new_space(tracker, pid);
    tracked->generation = tracker->generation;
    /* A main thread that has ended shows no memory. */
    struct image_catalog *images = &tracker->collector->images;
    if (!address_space_read(&tracked->space, images, pid, record->time) &&
        !address_space_read(&tracked->space, images, record->tid, record->time))
        address_space_deinit(&tracked->space);
    return tracked;
}

static void on_mmap(struct tracker *tracker, struct record *record)
{
    struct cursor *body = &record->body;
    struct mapped_code code = {.pid = (pid_t)cursor_u32(body), .unix_time = record->time + tracker->unix_offset};
    cursor_u32(body);
    code.start = cursor_u64(body);
    code.end = code.start + cursor_u64(body);
    code.offset = cursor_u64(body);
    struct cursor identity = cursor_part(body, 3 * sizeof(u64));
    if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
        u8 size = (u8)cursor_u32(&identity);
        code.build_id = build_id_of(identity.at, MIN(size, identity.left));
    } else {
        cursor_u64(&identity);
        code.inode = cursor_u64(&identity);
    }
    cursor_u64(body);
    code.path = cursor_text(body);
    if (!body->overrun)
        address_space_map(&space_of(tracker, record)->space, &tracker->collector->images, &code, record->time);
}

static void on_comm(struct tracker *tracker, struct record *record)
{
    pid_t pid = (pid_t)cursor_u32(&record->body), tid = (pid_t)cursor_u32(&record->body);
    const char *name = cursor_text(&record->body);
    struct task_table *table = &tracker->ledger->table;
    SCOPED_LOCK(&tracker->collector->lock);
    if (record->misc & PERF_RECORD_MISC_COMM_EXEC) {
        new_space(tracker, pid)->is_in_exec = true;
        ledger_switch(tracker->ledger, task_table_exec(table, pid, name, record->time), STATE_RUNNING, record->time);
    } else {
        task_table_rename(table, task_table_get(table, pid, tid, record->time), name);
    }
}

static void on_fork(struct tracker *tracker, struct record *record)
{
    pid_t pid = (pid_t)cursor_u32(&record->body);
    cursor_u32(&record->body);
    pid_t tid = (pid_t)cursor_u32(&record->body);
    if (pid != record->pid)
        address_space_copy(&space_of(tracker, record)->space, record->time, &new_space(tracker, pid)->space);
    struct task_table *table = &tracker->ledger->table;
    SCOPED_LOCK(&tracker->collector->lock);
    struct task *task =
        task_table_add(table, pid, tid, task_table_get(table, record->pid, record->tid, record->time), record->time);
    task->counter_root = record->counter->root;
    ledger_switch(tracker->ledger, task, STATE_RUNNABLE, record->time);
}

/* The kernel takes the counters away from a program that changes its user in an exec, which looks like its exit. */
static bool has_lost_counters(pid_t pid)
{
    struct proc_status status;
    if (geteuid())
        return proc_is_protected(pid);
    return proc_read_status(pid, &status) && !status.is_exiting &&
           proc_field(pid, "status", "Uid", 10) != proc_user(pid);
}

static void on_exit_record(struct tracker *tracker, const struct record *record)
{
    bool is_protected = record->pid == record->tid && has_lost_counters(record->pid);
    SCOPED_LOCK(&tracker->collector->lock);
    struct task *task = task_table_find(&tracker->ledger->table, record->tid);
    if (task && task_table_end(&tracker->ledger->table, task, record->time))
        forget_space(tracker, record->pid);
    if (is_protected)
        ledger_note_protected(tracker->ledger, record->pid);
}

static void on_switch(struct tracker *tracker, const struct record *record)
{
    enum thread_state state = STATE_RUNNING;
    if (record->misc & PERF_RECORD_MISC_SWITCH_OUT)
        state = record->misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT ? STATE_RUNNABLE : STATE_BLOCKED;
    SCOPED_LOCK(&tracker->collector->lock);
    struct task *task = task_table_find(&tracker->ledger->table, record->tid);
    if (task)
        ledger_switch(tracker->ledger, task, state, record->time);
}

static void add_kernel_frames(struct tracker *tracker, struct cursor chain)
{
    for (bool in_call = false; chain.left;) {
        u64 address = cursor_u64(&chain);
        if (address >= (u64)PERF_CONTEXT_MAX)
            continue;
        vector_push(&tracker->walker.stack.frames,
                    (struct stack_frame){tracker->collector->images.kernel, address - in_call});
        in_call = true;
    }
}

static void add_user_frames(struct tracker *tracker, struct record *record)
{
    struct stack *stack = &tracker->walker.stack;
    struct tracked_space *tracked = space_of(tracker, record);
    u64 abi = cursor_u64(&record->body);
    const u8 *values = abi ? cursor_take(&record->body, ARCH_REGISTER_COUNT * sizeof(u64)) : NULL;
    cursor_u64(&record->body);
    struct registers registers = {0};
    if (values)
        registers_from_perf(values, &registers);
    /* In exec and exit, and in the kernel's own workers, there is no user code on the stack. */
    bool has_user_code = values && registers.value[ARCH_PC] && !(tracked->is_in_exec && !record->body.left);
    if (stack->frames.count && !has_user_code)
        return;
    tracked->is_in_exec = false;
    struct stack_memory memory = {registers.value[ARCH_SP], record->body.at, record->body.left};
    stack_walker_unwind(&tracker->walker, record->pid, &tracked->space, &registers, &memory);
}

static void on_sample(struct tracker *tracker, struct record *record)
{
    u64 period = cursor_u64(&record->body);
    stack_walker_begin(&tracker->walker, record->time);
    add_kernel_frames(tracker, cursor_part(&record->body, cursor_u64(&record->body) * sizeof(u64)));
    add_user_frames(tracker, record);

    SCOPED_LOCK(&tracker->collector->lock);
    struct task *task = task_table_get(&tracker->ledger->table, record->pid, record->tid, record->time);
    struct tracked_source *source = &tracker->sources.items[record->counter->source];
    source->sampled += period;
    struct stack *stack = &tracker->walker.stack;
    stack->purpose = library_service_purpose(tracker->collector->library, task, record->time);
    if (record->counter->source != SOURCE_CPU) {
        struct observation observation = {record->time, period, source->metric, task_context(task)};
        collector_add(tracker->collector, observation,
                      collector_store_stack(tracker->collector, task->process->entity, stack), 1);
        return;
    }
    ledger_switch(tracker->ledger, task, STATE_RUNNING, record->time);
    /* What it did not use of the period was another thread's, and will be [unsampled] there. */
    if (!tracker->counters->keeps_periods_apart)
        period = MIN(period, excess(task->cpu.counted, task->cpu.credited));
    if (tracker->watcher && takeover_observe(&task->takeover, record->time, stack->end == STACK_OUT_OF_REACH))
        watcher_notify(tracker->watcher, task);
    if (!takeover_covers(&task->takeover, record->time))
        ledger_sample(tracker->ledger, task, record->time,
                      ledger_weigh_period(tracker->ledger, task, record->time, period), stack);
}

static void book_loss(struct tracker *tracker, u32 source, u64 time, u64 count)
{
    if (!count)
        return;
    tracker->sources.items[source].lost += count;
    SCOPED_LOCK(&tracker->collector->lock);
    if (source == SOURCE_SIDEBAND) {
        tracker->generation++;
        tracker->ledger->rest_reason = REASON_LOST;
        /* A thread that seems to be running may have been switched out since. */
        MAP_EACH (struct task, task, &tracker->ledger->table.tasks)
            task->state_since = 0;
        return;
    }
    collector_add_loss(tracker->collector, time, count);
    if (source == SOURCE_CPU)
        tracker->ledger->lost_ns += count * tracker->ledger->period_ns;
}

static void read_losses(struct tracker *tracker, u64 time)
{
    for (u32 source = 0; source < tracker->sources.count; source++)
        book_loss(tracker, source, time,
                  excess(counter_set_read(tracker->counters, source).lost, tracker->sources.items[source].lost));
}

static void on_lost(struct tracker *tracker, struct record *record)
{
    if (tracker->counters->counts_losses) {
        read_losses(tracker, record->time);
        return;
    }
    /* An older kernel does not say what kind of records they were. */
    cursor_u64(&record->body);
    u64 count = cursor_u64(&record->body);
    book_loss(tracker, SOURCE_SIDEBAND, record->time, count);
    book_loss(tracker, SOURCE_CPU, record->time, count);
    for (u32 source = SOURCE_FIRST_CHOSEN; source < tracker->sources.count; source++)
        tracker->sources.items[source].lost += count;
    SCOPED_LOCK(&tracker->collector->lock);
    builder_note(&tracker->collector->builder, NOTE_METHOD,
                 "Before Linux 6.0 every lost record counts as a lost sample, so their number may be too high.");
}

static void on_throttle(struct tracker *tracker)
{
    SCOPED_LOCK(&tracker->collector->lock);
    builder_note(&tracker->collector->builder, NOTE_WARNING,
                 "The kernel throttled sampling, so some time is [unsampled]. Use a lower -F.");
}

/* A thread that started while its process was being attached to has both inherited counters and its own. */
static bool is_duplicate(struct tracker *tracker, const struct record *record)
{
    if (tracker->counters->request.start_at_exec)
        return false;
    SCOPED_LOCK(&tracker->collector->lock);
    struct task *task = task_table_find(&tracker->ledger->table, record->tid);
    if (task && !task->counter_root)
        task->counter_root = record->counter->root;
    return task && task->counter_root != record->counter->root;
}

static void handle(struct tracker *tracker, struct record record)
{
    if (record.type == PERF_RECORD_LOST)
        on_lost(tracker, &record);
    /* A thread that is already out of its pid namespace has no number. */
    if (!record.counter || record.pid <= 0 || record.tid <= 0 || is_duplicate(tracker, &record))
        return;
    /* clang-format off */
    switch (record.type) {
    case PERF_RECORD_SAMPLE: on_sample(tracker, &record); break;
    case PERF_RECORD_SWITCH: on_switch(tracker, &record); break;
    case PERF_RECORD_MMAP2: on_mmap(tracker, &record); break;
    case PERF_RECORD_COMM: on_comm(tracker, &record); break;
    case PERF_RECORD_FORK: on_fork(tracker, &record); break;
    case PERF_RECORD_EXIT: on_exit_record(tracker, &record); break;
    case PERF_RECORD_THROTTLE: on_throttle(tracker); break;
    default: break;
    }
    /* clang-format on */
}

static size_t size_of_record(const char *bytes)
{
    return ((const struct perf_event_header *)bytes)->size;
}

static int compare_times(const void *left, const void *right)
{
    const struct timed_record *a = left, *b = right;
    return COMPARE(a->time, b->time) ?: COMPARE(a->offset, b->offset);
}

void tracker_consume(struct tracker *tracker, struct buffer *records, u64 horizon)
{
    buffer_add(records, tracker->held.bytes, tracker->held.size);
    tracker->held.size = tracker->order.count = 0;
    tracker->unix_offset = clock_ns(CLOCK_REALTIME) - monotonic_ns();
    for (size_t offset = 0; offset < records->size; offset += size_of_record(records->bytes + offset)) {
        const char *bytes = records->bytes + offset;
        u64 time = parse_record(tracker, bytes).time;
        if (time < horizon)
            vector_push(&tracker->order, (struct timed_record){time, offset});
        else
            buffer_add(&tracker->held, bytes, size_of_record(bytes));
    }
    vector_sort(&tracker->order, compare_times);
    pthread_mutex_lock(&tracker->collector->lock);
    library_service_poll(tracker->collector->library);
    pthread_mutex_unlock(&tracker->collector->lock);
    VECTOR_EACH (timed, &tracker->order)
        handle(tracker, parse_record(tracker, records->bytes + timed->offset));
    records->size = 0;
}

/* The processor has only so many counters, and the kernel lets the events take turns. */
static void warn_of_turns(struct tracker *tracker, const struct perf_event_choice *event, u64 running_ns)
{
    double share = share_of(running_ns, counter_set_read(tracker->counters, SOURCE_CPU).running_ns);
    if (event->type != PERF_TYPE_SOFTWARE && share < 0.98)
        builder_note(&tracker->collector->builder, NOTE_WARNING,
                     "%s had a counter for only %.0f%% of the time, so its totals are too low. Choose fewer events.",
                     event->name, 100 * share);
}

static void warn_of_new_cores(struct tracker *tracker)
{
    SCOPED(vector_deinit) id_vector cores = {0};
    list_online_cores(&cores);
    if (cores.count > tracker->counters->rings.count)
        builder_note(&tracker->collector->builder, NOTE_WARNING,
                     "Cores came online during the recording, and what ran on them is " UNSAMPLED_NAME ".");
}

void tracker_close(struct tracker *tracker, u64 time)
{
    read_losses(tracker, time);
    SCOPED_LOCK(&tracker->collector->lock);
    warn_of_new_cores(tracker);
    for (u32 index = SOURCE_FIRST_CHOSEN; index < tracker->sources.count; index++) {
        const struct tracked_source *source = &tracker->sources.items[index];
        /* A clock's count ignores :u and :k. */
        const struct perf_event_choice *event = &tracker->counters->request.chosen[index - SOURCE_FIRST_CHOSEN];
        if (perf_event_is_clock(event) && (event->user_only || event->kernel_only))
            continue;
        struct counter_totals totals = counter_set_read(tracker->counters, index);
        warn_of_turns(tracker, event, totals.running_ns);
        u64 rest = excess(totals.value, source->sampled);
        if (rest)
            collector_add(tracker->collector, (struct observation){time, rest, source->metric},
                          collector_unsampled_stack(tracker->collector,
                                                    source->lost ? REASON_LOST
                                                    : perf_event_is_clock(event) && !tracker->counters->sees_kernel
                                                        ? REASON_KERNEL
                                                        : REASON_START_AND_EXIT),
                          0);
    }
}

void tracker_init(struct tracker *tracker, struct ledger *ledger, const struct counter_set *counters)
{
    *tracker = (struct tracker){.collector = ledger->table.collector, .ledger = ledger, .counters = counters};
    stack_walker_init(&tracker->walker, &tracker->collector->images);
    while (tracker->sources.count < SOURCE_FIRST_CHOSEN)
        vector_push(&tracker->sources, (struct tracked_source){0});
    for (size_t i = 0; i < counters->request.chosen_count; i++) {
        const struct perf_event_choice *event = &counters->request.chosen[i];
        u32 metric =
            collector_add_metric(tracker->collector, event->name, perf_event_is_clock(event) ? NANOSECONDS : "count");
        vector_push(&tracker->sources, (struct tracked_source){metric});
    }
}

void tracker_deinit(struct tracker *tracker)
{
    MAP_EACH (struct tracked_space, tracked, &tracker->spaces) {
        address_space_deinit(&tracked->space);
        free(tracked);
    }
    map_deinit(&tracker->spaces);
    stack_walker_deinit(&tracker->walker);
    vector_deinit(&tracker->sources);
    vector_deinit(&tracker->order);
    buffer_deinit(&tracker->held);
}
