#include "record/ledger.h"

#include <time.h>

static const u64 SETTLE_INTERVAL_NS = 100 * NS_PER_MS, OVERDRAFT_INTERVAL_NS = 20 * NS_PER_MS;
static const u64 SLOW_SWITCH_NS = 20 * NS_PER_US;

/* Up to this many periods are what any thread may leave unsampled at its start and end. */
enum { FEW_PERIODS = 2 };
enum { MANY_SWITCHES_EACH = 20 };

void ledger_count(struct ledger *ledger, struct task *task, u64 cpu_ns)
{
    task->cpu.counted += cpu_ns;
    ledger->cpu.counted += cpu_ns;
}

static void credit(struct task *task, u64 cpu_ns)
{
    task->cpu.credited += cpu_ns;
    task->process->credited += cpu_ns;
}

static void count_until(struct ledger *ledger, struct task *task, u64 time)
{
    if (!task->state_since || time <= task->state_since)
        return;
    if (task->state == STATE_RUNNING)
        ledger_count(ledger, task, time - task->state_since);
    else if (task->state == STATE_RUNNABLE)
        ledger->runnable_ns += time - task->state_since;
    task->state_since = time;
}

void ledger_switch(struct ledger *ledger, struct task *task, enum thread_state state, u64 time)
{
    count_until(ledger, task, time);
    ledger->switches += state != STATE_RUNNING;
    task->state = state;
    task->state_since = time;
}

static void add(struct ledger *ledger, struct context context, u64 time, u64 cpu_ns, struct stored_stack stack)
{
    struct collector *collector = ledger->table.collector;
    ledger->cpu.credited += cpu_ns;
    struct observation observation = {time, cpu_ns, collector->cpu_metric, context};
    /* What no sample saw may lie anywhere since the accounts were last settled. */
    if (stack.reason >= REASON_KERNEL && collector->pauses.starts_paused) {
        observation.time = MIN(MAX(ledger->last_settled, collector->origin), time);
        observation.length = time - observation.time;
    }
    collector_add(collector, observation, stack, 1);
    observation.metric = ledger->wall_metric;
    if (ledger->wall_metric)
        collector_add(collector, observation, stack, 1);
}

/* For time in which a hypervisor had the core: the thread was in fact waiting for it. */
static void uncount(struct ledger *ledger, struct task *task, u64 cpu_ns)
{
    cpu_ns = MIN(cpu_ns, task->cpu.counted);
    task->cpu.counted -= cpu_ns;
    ledger->cpu.counted -= cpu_ns;
    ledger->runnable_ns += cpu_ns;
}

u64 ledger_weigh_period(struct ledger *ledger, struct task *task, u64 time, u64 period)
{
    struct process *process = task->process;
    if (excess(time, process->overdraft_checked) >= OVERDRAFT_INTERVAL_NS) {
        /* The clock lacks up to a scheduler tick for each thread that is on a core. */
        const struct collector *collector = ledger->table.collector;
        u64 running = MIN(process->thread_count, collector->profile.runs.items[collector->run].cores);
        u64 used = process->overdraft_checked ? process_cpu_ns(process->pid) : 0;
        process->overdrawn = used ? excess(process->credited, used + running * ledger->tick_ns) : 0;
        process->overdraft_checked = time;
    }
    u64 stolen = MIN(process->overdrawn, period * 3 / 4);
    process->overdrawn -= stolen;
    uncount(ledger, task, stolen);
    return period - stolen;
}

void ledger_sample(struct ledger *ledger, struct task *task, u64 time, u64 cpu_ns, const struct stack *stack)
{
    credit(task, cpu_ns);
    add(ledger, task_context(task), time, cpu_ns,
        collector_store_stack(ledger->table.collector, task->process->entity, stack));
}

/* Lost samples are the first explanation, for as much as they stood for. */
static void add_unsampled(struct ledger *ledger, struct context context, u64 time, u64 cpu_ns, enum reason reason)
{
    u64 lost = MIN(cpu_ns, ledger->lost_ns);
    ledger->lost_ns -= lost;
    if (lost)
        add(ledger, context, time, lost, collector_unsampled_stack(ledger->table.collector, REASON_LOST));
    if (cpu_ns > lost)
        add(ledger, context, time, cpu_ns - lost, collector_unsampled_stack(ledger->table.collector, reason));
}

void ledger_unsampled(struct ledger *ledger, struct context context, u64 time, u64 cpu_ns, enum reason reason)
{
    ledger->cpu.counted += cpu_ns;
    add_unsampled(ledger, context, time, cpu_ns, reason);
}

void ledger_note_protected(struct ledger *ledger, pid_t pid)
{
    builder_note(&ledger->table.collector->builder, NOTE_WARNING,
                 "%s " PROTECTED_PROCESS ", so its time is " UNSAMPLED_NAME ".", proc_name(pid).text);
    ledger->rest_reason = REASON_FORBIDDEN;
}

static enum reason likely_reason(const struct ledger *ledger, const struct task *task, u64 missing, bool has_ended)
{
    if (task->is_forbidden)
        return REASON_FORBIDDEN;
    if (has_ended && task->cpu.counted < FEW_PERIODS * ledger->period_ns)
        return REASON_SHORT_THREADS;
    if (has_ended && missing <= FEW_PERIODS * ledger->period_ns)
        return REASON_START_AND_EXIT;
    return ledger->sees_kernel ? REASON_MISSED : REASON_KERNEL;
}

/* Time between context switches includes what a hypervisor took away. The process's CPU clock does not. */
static u64 within_cpu_clock(struct ledger *ledger, struct task *task, u64 missing)
{
    u64 used = missing >= ledger->period_ns ? process_cpu_ns(task->process->pid) : 0;
    u64 stolen = used ? excess(missing, excess(used, task->process->credited)) : 0;
    uncount(ledger, task, stolen);
    return missing - stolen;
}

static void settle(struct ledger *ledger, struct task *task, u64 time, bool has_ended)
{
    /* During a takeover the watcher's next sample will stand for all that is open. */
    if (!has_ended && task->takeover.until == TAKEOVER_OPEN)
        return;
    u64 open = has_ended ? 0 : MAX(ledger->open_ns, task->open_ns);
    u64 missing = excess(task->cpu.counted, task->cpu.credited + open);
    /* Samples may stand for slightly more than was counted, and the whole must not grow by that. */
    missing = within_cpu_clock(ledger, task, MIN(missing, excess(ledger->cpu.counted, ledger->cpu.credited)));
    credit(task, missing);
    add_unsampled(ledger, task_context(task), time, missing, likely_reason(ledger, task, missing, has_ended));
}

static void settle_ending_task(struct task_table *table, struct task *task, u64 time)
{
    struct ledger *ledger = (struct ledger *)table;
    count_until(ledger, task, time);
    settle(ledger, task, time, true);
}

static void settle_all(struct ledger *ledger, u64 time, bool has_ended)
{
    MAP_EACH (struct task, task, &ledger->table.tasks)
        count_until(ledger, task, time);
    MAP_EACH (struct task, task, &ledger->table.tasks)
        settle(ledger, task, time, has_ended);
    struct run *run = collector_run(ledger->table.collector);
    run->duration = collector_time(ledger->table.collector, time);
    run->runnable_ns = ledger->runnable_ns;
    ledger->last_settled = time;
}

void ledger_advance(struct ledger *ledger, u64 time)
{
    ledger->known_until = time;
    if (excess(time, ledger->last_settled) >= SETTLE_INTERVAL_NS)
        settle_all(ledger, time, false);
}

/* The one process of a recording, if it has only one. */
static struct context sole_process(const struct profile *profile)
{
    struct context context = {0};
    EACH_ROW (entity, &profile->entities) {
        if (entity->kind != ENTITY_PROCESS)
            continue;
        if (context.process)
            return (struct context){0};
        context.process = ROW_ID(entity, &profile->entities);
    }
    return context;
}

void ledger_close(struct ledger *ledger, u64 time, u64 total_cpu_ns)
{
    settle_all(ledger, time, true);
    /* Nobody knows whether the rest fell into a pause. */
    if (ledger->table.collector->pauses.starts_paused)
        return;
    /* The kernel stops the sampling clock before a switch and starts it after, but bills the thread for the switch. */
    u64 rest = excess(total_cpu_ns, ledger->cpu.credited);
    bool is_switching = ledger->rest_reason == REASON_START_AND_EXIT && ledger->switches * SLOW_SWITCH_NS >= rest &&
                        ledger->switches > MANY_SWITCHES_EACH * ledger->table.collector->profile.entities.count;
    add_unsampled(ledger, sole_process(&ledger->table.collector->profile), time, rest,
                  is_switching ? REASON_SWITCHES : ledger->rest_reason);
}

void ledger_init(struct ledger *ledger, struct collector *collector)
{
    *ledger = (struct ledger){.table = {.collector = collector, .before_end = settle_ending_task},
                              .rest_reason = REASON_START_AND_EXIT};
    struct timespec tick = {0};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    ledger->tick_ns = (u64)tick.tv_nsec;
}

void ledger_deinit(struct ledger *ledger)
{
    task_table_deinit(&ledger->table);
}
