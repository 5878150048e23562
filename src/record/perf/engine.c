/* The perf engine: the kernel copies registers and the top of the stack, and a thread here unwinds them. */
#include "record/engine.h"

#include <unistd.h>

#include "base/os.h"
#include "record/abilities.h"
#include "record/perf/drain.h"
#include "record/perf/tracker.h"

/* A live thread has begun a period on each core that it ran on, and may yet finish them. */
enum { OPEN_PERIODS = 2 };

struct perf_engine {
    struct engine engine;
    struct counter_set counters;
    struct drain drain;
    struct tracker tracker;
    pthread_t unwinder;
    struct watcher *watcher; /* for takeovers and waits, or NULL */
    pid_t pid;
    id_vector attached_threads;
};

static void *run_unwinder(void *argument)
{
    struct perf_engine *perf = argument;
    SCOPED_BUFFER(records);
    u64 horizon;
    while (drain_take(&perf->drain, &records, &horizon)) {
        tracker_consume(&perf->tracker, &records, horizon);
        SCOPED_LOCK(&perf->tracker.collector->lock);
        ledger_advance(perf->tracker.ledger, horizon);
    }
    tracker_consume(&perf->tracker, &records, UINT64_MAX);
    return NULL;
}

static void destroy(struct perf_engine *perf)
{
    watcher_destroy(perf->watcher);
    vector_deinit(&perf->attached_threads);
    vector_deinit(&perf->engine.rings);
    tracker_deinit(&perf->tracker);
    counter_set_deinit(&perf->counters);
    free(perf);
}

static void add_attached_threads(struct perf_engine *perf)
{
    struct collector *collector = perf->tracker.collector;
    SCOPED_LOCK(&collector->lock);
    VECTOR_EACH (tid, &perf->attached_threads) {
        struct proc_status status;
        if (!proc_read_status((pid_t)*tid, &status) || status.is_exiting)
            continue;
        struct task *task = task_table_get(&perf->tracker.ledger->table, perf->pid, (pid_t)*tid, collector->origin);
        task->counter_root = task->tid;
        task->process->credited = task->process->credited ?: process_cpu_ns(perf->pid);
    }
}

static void begin(struct engine *engine)
{
    struct perf_engine *perf = (struct perf_engine *)engine;
    if (perf->attached_threads.count) {
        add_attached_threads(perf);
        counter_set_enable(&perf->counters, true);
    } else if (proc_is_protected(perf->pid)) {
        SCOPED_LOCK(&perf->tracker.collector->lock);
        ledger_note_protected(perf->tracker.ledger, perf->pid);
    }
    if (perf->watcher)
        watcher_begin(perf->watcher);
}

static void stop(struct engine *engine, u64 time)
{
    struct perf_engine *perf = (struct perf_engine *)engine;
    counter_set_enable(&perf->counters, false);
    if (perf->watcher)
        watcher_stop(perf->watcher);
    drain_stop(&perf->drain);
    pthread_join(perf->unwinder, NULL);
    drain_deinit(&perf->drain);
    tracker_close(&perf->tracker, time);
    destroy(perf);
}

static struct error *start_threads(struct perf_engine *perf)
{
    TRY(drain_start(&perf->drain, &perf->counters));
    struct error *error = thread_start("spent-unwind", run_unwinder, perf, &perf->unwinder);
    if (error) {
        drain_stop(&perf->drain);
        drain_deinit(&perf->drain);
    }
    return error;
}

static struct error *open_counters(struct perf_engine *perf, const struct record_options *options)
{
    struct counter_request request = {options->events.items, options->events.count,
                                      options->frequency ?: MIN(PERF_DEFAULT_FREQUENCY, highest_sample_rate()),
                                      !options->pid};
    if (!options->pid)
        return counter_set_open(&perf->counters, &request, perf->pid);
    TRY(counter_set_open(&perf->counters, &request, proc_live_thread(perf->pid)));
    return counter_set_cover_process(&perf->counters, perf->pid, &perf->attached_threads);
}

static struct error *create_watcher(struct perf_engine *perf, const struct engine_setup *setup)
{
    const struct record_options *options = setup->options;
    struct error *refusal = options->engine == ENGINE_AUTO ? check_ptrace(setup->pid) : NULL;
    bool may_trace = options->engine == ENGINE_AUTO && !refusal;
    error_destroy(refusal);
    if (!may_trace && !options->wall)
        return NULL;
    u32 frequency = MIN(perf->counters.request.frequency, WATCHER_DEFAULT_FREQUENCY);
    TRY(watcher_create(&(struct watcher_setup){setup->ledger, setup->pid, frequency, .is_attached = options->pid,
                                               .may_trace = may_trace},
                       &perf->watcher));
    perf->tracker.watcher = may_trace ? perf->watcher : NULL;
    return NULL;
}

static struct error *prepare(struct perf_engine *perf, const struct engine_setup *setup)
{
    TRY(open_counters(perf, setup->options));
    struct ledger *ledger = setup->ledger;
    tracker_init(&perf->tracker, ledger, &perf->counters);
    ledger->period_ns = NS_PER_S / perf->counters.request.frequency;
    ledger->open_ns = OPEN_PERIODS * ledger->period_ns;
    ledger->sees_kernel = perf->counters.sees_kernel;
    struct run *run = collector_run(perf->tracker.collector);
    run->frequency = perf->counters.request.frequency;
    run->flags |= RUN_HAS_WAITS | (perf->counters.sees_kernel ? RUN_HAS_KERNEL : 0);
    VECTOR_EACH (ring, &perf->counters.rings)
        if ((size_t)ring->core == perf->engine.rings.count)
            vector_push(&perf->engine.rings, ring->descriptor);
    perf->engine.rings.count = perf->engine.rings.count == perf->counters.rings.count ? perf->engine.rings.count : 0;
    perf->engine.ring_size = perf->counters.ring_size + (size_t)getpagesize();
    TRY(create_watcher(perf, setup));
    return start_threads(perf);
}

struct error *perf_engine_start(const struct engine_setup *setup, struct engine **engine)
{
    struct perf_engine *perf = NEW(struct perf_engine);
    *perf = (struct perf_engine){.engine = {"perf", .is_late = true, .begin = begin, .stop = stop}, .pid = setup->pid};
    struct error *error = prepare(perf, setup);
    if (error)
        destroy(perf);
    else
        *engine = &perf->engine;
    return error;
}
