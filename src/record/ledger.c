#include "record/ledger.h"

static const u64 SETTLE_INTERVAL_NS = 100 * NS_PER_MS;

/* A live thread has begun a period on each core that it ran on, and may yet finish them. */
enum { OPEN_PERIODS = 2 };

void ledger_count(struct ledger *ledger, struct task *task, u64 cpu_ns)
{
    task->cpu.counted += cpu_ns;
    ledger->cpu.counted += cpu_ns;
}

static void credit(struct ledger *ledger, struct task *task, u64 cpu_ns)
{
    task->cpu.credited += cpu_ns;
    task->process->credited += cpu_ns;
    ledger->cpu.credited += cpu_ns;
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
    task->state = state;
    task->state_since = time;
}

static struct observation cpu_observation(const struct ledger *ledger, struct context context, u64 time, u64 cpu_ns)
{
    return (struct observation){time, cpu_ns, ledger->table.collector->cpu_metric, context};
}

void ledger_sample(struct ledger *ledger, struct task *task, u64 time, u64 cpu_ns, const struct stack *stack)
{
    credit(ledger, task, cpu_ns);
    collector_add_sample(ledger->table.collector, cpu_observation(ledger, task_context(task), time, cpu_ns), stack);
}

static enum reason likely_reason(const struct ledger *ledger, const struct task *task, u64 missing, bool has_ended)
{
    if (has_ended && task->cpu.counted < OPEN_PERIODS * ledger->period_ns)
        return REASON_SHORT_THREADS;
    if (has_ended && missing <= OPEN_PERIODS * ledger->period_ns)
        return REASON_START_AND_EXIT;
    return ledger->sees_kernel ? REASON_MISSED : REASON_KERNEL;
}

/* Time between context switches includes what a hypervisor took away. The process's CPU clock does not. */
static u64 within_cpu_clock(struct ledger *ledger, struct task *task, u64 missing)
{
    u64 used = missing >= ledger->period_ns ? process_cpu_ns(task->process->pid) : 0;
    u64 stolen = used ? excess(missing, excess(used, task->process->credited)) : 0;
    task->cpu.counted -= stolen;
    ledger->cpu.counted -= stolen;
    return missing - stolen;
}

static void settle(struct ledger *ledger, struct task *task, u64 time, bool has_ended)
{
    u64 missing = excess(task->cpu.counted, task->cpu.credited + (has_ended ? 0 : OPEN_PERIODS * ledger->period_ns));
    /* The kernel may hand a begun period to another thread, whose sample then stands for this time too. */
    missing = within_cpu_clock(ledger, task, MIN(missing, excess(ledger->cpu.counted, ledger->cpu.credited)));
    u64 lost = MIN(missing, ledger->lost_ns);
    ledger->lost_ns -= lost;
    credit(ledger, task, missing);

    struct collector *collector = ledger->table.collector;
    struct context context = task_context(task);
    collector_add_unsampled(collector, cpu_observation(ledger, context, time, lost), REASON_LOST);
    collector_add_unsampled(collector, cpu_observation(ledger, context, time, missing - lost),
                            likely_reason(ledger, task, missing - lost, has_ended));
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
    struct collector *collector = ledger->table.collector;
    struct context context = sole_process(&collector->profile);
    u64 rest = excess(total_cpu_ns, ledger->cpu.credited), lost = MIN(rest, ledger->lost_ns);
    collector_add_unsampled(collector, cpu_observation(ledger, context, time, lost), REASON_LOST);
    collector_add_unsampled(collector, cpu_observation(ledger, context, time, rest - lost), REASON_START_AND_EXIT);
}

void ledger_init(struct ledger *ledger, struct collector *collector)
{
    *ledger = (struct ledger){.table = {.collector = collector, .before_end = settle_ending_task}};
}

void ledger_deinit(struct ledger *ledger)
{
    task_table_deinit(&ledger->table);
}
