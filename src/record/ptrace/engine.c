/* The ptrace engine: the watcher on its own. */
#include "record/engine.h"

#include <sys/prctl.h>
#include <unistd.h>

#include "record/abilities.h"
#include "record/ptrace/watcher.h"

struct ptrace_engine {
    struct engine engine;
    struct watcher *watcher;
};

static void begin(struct engine *engine)
{
    watcher_begin(((struct ptrace_engine *)engine)->watcher);
}

static void stop(struct engine *engine, u64 time)
{
    (void)time;
    watcher_destroy(((struct ptrace_engine *)engine)->watcher);
    free(engine);
}

static void describe(const struct engine_setup *setup, u32 frequency)
{
    struct ledger *ledger = setup->ledger;
    ledger->period_ns = NS_PER_S / frequency;
    /* A thread is stopped on its way out of the kernel, so that time goes to the function that went in. */
    ledger->sees_kernel = true;
    ledger->rest_reason = REASON_SHORT_THREADS;
    struct run *run = collector_run(ledger->table.collector);
    run->frequency = frequency;
    run->flags |= access("/proc/thread-self/schedstat", R_OK) ? 0 : RUN_HAS_WAITS;
    if (access("/proc/thread-self/children", R_OK))
        builder_note(&ledger->table.collector->builder, NOTE_WARNING,
                     "This kernel does not list a process's children, so their time is " UNSAMPLED_NAME ".");
}

struct error *ptrace_engine_start(const struct engine_setup *setup, struct engine **engine)
{
    const struct record_options *options = setup->options;
    if (options->events.count)
        return error_advise(error_usage("only the perf engine can sample events"), "Leave out -e or --engine.");
    TRY(check_ptrace(setup->pid));
    u32 frequency = options->frequency ?: WATCHER_DEFAULT_FREQUENCY;
    describe(setup, frequency);
    /* Otherwise an orphan could be neither found nor, under Yama, traced. */
    if (!options->pid)
        prctl(PR_SET_CHILD_SUBREAPER, 1);
    struct watcher *watcher;
    TRY(watcher_create(&(struct watcher_setup){setup->ledger, setup->pid, frequency, .is_attached = options->pid,
                                               .is_engine = true, .may_trace = true},
                       &watcher));
    struct ptrace_engine *ptrace = NEW(struct ptrace_engine);
    *ptrace = (struct ptrace_engine){{"ptrace", .begin = begin, .stop = stop}, watcher};
    *engine = &ptrace->engine;
    return NULL;
}
