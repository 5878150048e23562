#include "record/recorder.h"

#include <poll.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/os.h"
#include "base/text.h"
#include "record/command.h"
#include "record/engine.h"
#include "record/flusher.h"
#include "record/namer.h"

static const u64 TICK_NS = 250 * NS_PER_MS;

struct recorder {
    const struct record_options *options;
    const struct record_listener *listener;
    struct recording *recording;
    struct signal_relay relay;
    struct command command;
    struct collector *collector;
    struct ledger ledger;
    struct engine *engine;
    struct namer namer;
    struct flusher flusher;
    bool told_of_failure;
};

/* The recorder holds a descriptor for each core and each mapped file. The target has its own limit by now. */
static void raise_descriptor_limit(void)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

static u32 usable_cores(pid_t pid)
{
    cpu_set_t cores;
    return (u32)(sched_getaffinity(pid, sizeof cores, &cores) ? sysconf(_SC_NPROCESSORS_ONLN) : CPU_COUNT(&cores));
}

static void begin_run(struct recorder *recorder)
{
    struct collector *collector = recorder->collector;
    SCOPED_LOCK(&collector->lock);
    SCOPED_FREE char *command = shell_command(recorder->options->command);
    u32 command_id = builder_text(&collector->builder, command),
        engine_id = builder_text(&collector->builder, recorder->engine->name);
    struct run *run = collector_run(collector);
    run->command = command_id;
    run->engine = engine_id;
    run->cores = usable_cores(recorder->command.pid);
    run->started = clock_ns(CLOCK_REALTIME);
    collector->origin = monotonic_ns();
}

static struct error *launch(struct recorder *recorder)
{
    begin_run(recorder);
    TRY(flusher_start(&recorder->flusher, recorder->collector, &recorder->recording->output));
    command_release(&recorder->command);
    struct error *error;
    while (!command_has_launched(&recorder->command, &error))
        poll(&(struct pollfd){recorder->command.socket, POLLIN, 0}, 1, -1);
    return error;
}

static struct error *start(struct recorder *recorder)
{
    TRY(output_create(recorder->options->output_path, &recorder->recording->output));
    TRY(command_fork(recorder->options->command, &recorder->relay, &recorder->command));
    signal_relay_start_witness(&recorder->relay);
    raise_descriptor_limit();
    recorder->collector = collector_create();
    ledger_init(&recorder->ledger, recorder->collector);
    TRY(namer_start(&recorder->namer, recorder->collector));
    struct engine_setup setup = {recorder->options, &recorder->ledger, recorder->command.pid};
    TRY(perf_engine_start(&setup, &recorder->engine));
    return launch(recorder);
}

static void tell_of_write_failure(struct recorder *recorder)
{
    if (recorder->told_of_failure || !recorder->flusher.has_failed)
        return;
    recorder->told_of_failure = true;
    SCOPED_FREE char *message = format_text("%s; the command runs on, unrecorded", recorder->flusher.failure->message);
    recorder->listener->notice(message);
}

static void wait_for_command(struct recorder *recorder)
{
    for (enum command_state state; (state = command_peek(&recorder->command)) != COMMAND_ENDED;) {
        if (state == COMMAND_STOPPED)
            signal_relay_follow_stop(&recorder->relay);
        tell_of_write_failure(recorder);
        signal_relay_wait(&recorder->relay, recorder->command.pid, monotonic_ns() + TICK_NS);
    }
}

static void stop_engine(struct recorder *recorder, u64 time)
{
    struct engine *engine = TAKE(recorder->engine);
    if (engine)
        engine->stop(engine, time);
}

static void finish_naming(struct recorder *recorder)
{
    for (bool told = false; !namer_finish(&recorder->namer, TICK_NS);) {
        if (!told && recorder->namer.is_downloading) {
            recorder->listener->notice("downloading debug files from DEBUGINFOD_URLS; press Ctrl-C to do without");
            told = true;
        }
        if (signal_asks_to_end(signal_relay_wait(&recorder->relay, 0, 0)))
            recorder->namer.skip_downloads = true;
    }
}

static void end_run(struct recorder *recorder, u64 time)
{
    struct collector *collector = recorder->collector;
    pthread_mutex_lock(&collector->lock);
    ledger_close(&recorder->ledger, time, recorder->command.cpu_ns);
    pthread_mutex_unlock(&collector->lock);
    finish_naming(recorder);

    SCOPED_LOCK(&collector->lock);
    struct run *run = collector_run(collector);
    run->flags |= RUN_COMPLETE | RUN_EXITED;
    run->exit_status = (u32)recorder->command.exit_status;
    recorder->recording->has_run = true;
    recorder->recording->exit_status = recorder->command.exit_status;
    recorder->recording->sample_count = collector->sample_count;
}

static struct error *run(struct recorder *recorder)
{
    TRY(start(recorder));
    struct error *error = output_commit(&recorder->recording->output);
    wait_for_command(recorder);
    u64 end = monotonic_ns();
    stop_engine(recorder, end);
    command_reap(&recorder->command);
    end_run(recorder, end);
    return error;
}

struct error *record(const struct record_options *options, const struct record_listener *listener,
                     struct recording *recording)
{
    *recording = (struct recording){.output.descriptor = -1};
    struct recorder recorder = {.options = options, .listener = listener, .recording = recording, .command.socket = -1};
    signal_relay_init(&recorder.relay);
    struct error *error = run(&recorder);

    stop_engine(&recorder, monotonic_ns());
    finish_naming(&recorder);
    error = error_first_of(error, flusher_finish(&recorder.flusher));
    if (recording->has_run)
        error = error_first_of(error, output_ensure_in_place(&recording->output));
    command_deinit(&recorder.command);
    ledger_deinit(&recorder.ledger);
    collector_destroy(recorder.collector);
    signal_relay_deinit(&recorder.relay);
    return error;
}
