/* The perf engine: the kernel copies registers and the top of the stack, and a thread here unwinds them. */
#include "record/engine.h"

#include "base/os.h"
#include "record/perf/drain.h"
#include "record/perf/tracker.h"

enum { DEFAULT_FREQUENCY = 999 };

struct perf_engine {
    struct engine engine;
    struct counter_set counters;
    struct drain drain;
    struct tracker tracker;
    pthread_t unwinder;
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
    tracker_deinit(&perf->tracker);
    counter_set_deinit(&perf->counters);
    free(perf);
}

static void stop(struct engine *engine, u64 time)
{
    struct perf_engine *perf = (struct perf_engine *)engine;
    counter_set_disable(&perf->counters);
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

static struct error *prepare(struct perf_engine *perf, const struct engine_setup *setup)
{
    const struct record_options *options = setup->options;
    struct counter_request request = {options->events.items, options->events.count,
                                      options->frequency ?: DEFAULT_FREQUENCY, true};
    TRY(counter_set_open(&perf->counters, &request, setup->pid));
    tracker_init(&perf->tracker, setup->ledger, &perf->counters);
    setup->ledger->period_ns = NS_PER_S / request.frequency;
    setup->ledger->sees_kernel = perf->counters.sees_kernel;
    struct run *run = collector_run(perf->tracker.collector);
    run->frequency = request.frequency;
    run->flags |= RUN_HAS_WAITS | (perf->counters.sees_kernel ? RUN_HAS_KERNEL : 0);
    return start_threads(perf);
}

struct error *perf_engine_start(const struct engine_setup *setup, struct engine **engine)
{
    struct perf_engine *perf = NEW(struct perf_engine);
    perf->engine = (struct engine){.name = "perf", .stop = stop};
    struct error *error = prepare(perf, setup);
    if (error)
        destroy(perf);
    else
        *engine = &perf->engine;
    return error;
}
