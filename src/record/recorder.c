#include "record/recorder.h"

#include <unistd.h>

#include "base/os.h"
#include "base/text.h"
#include "binary/traits.h"
#include "record/abilities.h"
#include "record/calls/counter.h"
#include "record/command.h"
#include "record/cores.h"
#include "record/engine.h"
#include "record/family.h"
#include "record/flusher.h"
#include "record/jit/jvm_snapshot.h"
#include "record/library/service.h"
#include "record/namer.h"
#include "runtime/ghc.h"
#include "runtime/runtime.h"

static const u64 TICK_NS = 100 * NS_PER_MS;

struct recorder {
    const struct record_options *options;
    const struct record_listener *listener;
    struct recording *recording;
    struct signal_relay relay;
    struct launch launch;
    struct call_counter *calls;      /* NULL without --calls */
    struct library_service *library; /* NULL with -p */
    struct ghc_watch *ghc;           /* NULL unless the command is a Haskell program that is given flags */
    bool is_haskell;
    struct command command;
    pid_t pid;
    struct family family;
    struct collector *collector;
    struct ledger ledger;
    struct engine *engine;
    struct namer namers[LANE_COUNT];
    struct flusher flusher;
    u64 deadline, command_ended;
    bool told_of_failure;
};

static void begin_run(struct recorder *recorder)
{
    const struct record_options *options = recorder->options;
    struct collector *collector = recorder->collector;
    SCOPED_LOCK(&collector->lock);
    SCOPED_FREE char *command = options->pid
                                    ? format_text("process %d (%s)", recorder->pid, proc_name(recorder->pid).text)
                                    : shell_command(options->command);
    u32 command_id = builder_text(&collector->builder, command),
        engine_id = builder_text(&collector->builder, recorder->engine->name);
    struct run *run = collector_run(collector);
    run->command = command_id;
    run->engine = engine_id;
    run->cores = usable_cores(recorder->pid);

    VECTOR_EACH (change, &recorder->launch.changes)
        builder_note(&collector->builder, NOTE_CHANGE, "%s", *change);
    VECTOR_EACH (warning, &recorder->launch.warnings)
        builder_note(&collector->builder, NOTE_WARNING, "%s", *warning);
    family_begin(&recorder->family, &recorder->ledger.table, recorder->pid, options->pid);
    collector->origin = monotonic_ns();
    collector_run(collector)->started = clock_ns(CLOCK_REALTIME);
    recorder->deadline = options->duration ? collector->origin + options->duration : UINT64_MAX;
}

static struct error *find_process(struct recorder *recorder)
{
    pid_t given = recorder->options->pid;
    struct proc_status status;
    recorder->pid = (pid_t)proc_field(given, "status", "Tgid", 10);
    if (!recorder->pid || !proc_read_status(recorder->pid, &status) || proc_has_ended(&status))
        return error_advise(error_failure("there is no running process %d", given),
                            "Find its number with: pgrep -a NAME");
    return recorder->pid == getpid() ? error_usage("spent cannot attach to itself") : NULL;
}

static struct error *fork_command(struct recorder *recorder)
{
    launch_init(&recorder->launch, recorder->options->command);
    struct binary *program = launch_open_program(&recorder->launch);
    recorder->is_haskell = program && binary_is_haskell(program);
    binary_destroy(program);
    if (!recorder->options->no_runtime_flags) {
        runtimes_prepare_launch(&recorder->launch);
        recorder->ghc = recorder->is_haskell ? ghc_watch_create(&recorder->launch, true) : NULL;
    }
    recorder->library = library_service_create(&recorder->launch);
    if (recorder->options->calls)
        TRY(call_counter_create(recorder->options->calls, &recorder->launch, &recorder->calls));
    TRY(command_fork(&recorder->launch, &recorder->relay, OWN_STREAMS, &recorder->command));
    recorder->pid = recorder->command.pid;
    signal_relay_start_witness(&recorder->relay, recorder->pid);
    return NULL;
}

static struct error *start_engine(struct recorder *recorder)
{
    const struct record_options *options = recorder->options;
    struct engine_setup setup = {options, &recorder->ledger, recorder->pid};
    if (options->engine == ENGINE_PTRACE)
        return ptrace_engine_start(&setup, &recorder->engine);
    /* Only ptrace reaches a Haskell stack. Under perf it would take each thread over, after a few cut stacks. */
    if (options->engine == ENGINE_AUTO && recorder->is_haskell && !options->events.count) {
        struct error *error = ptrace_engine_start(&setup, &recorder->engine);
        error_destroy(error);
        if (!error)
            return NULL;
    }
    struct error *refusal = perf_engine_start(&setup, &recorder->engine);
    if (!refusal || refusal->kind != ERROR_DENIED || options->engine == ENGINE_PERF)
        return refusal;
    if (options->events.count)
        return error_prefix(refusal, "-e needs the perf engine");
    struct error *error = ptrace_engine_start(&setup, &recorder->engine);
    if (error)
        return no_engine_error(refusal, error);
    SCOPED_FREE char *message = format_text("%s; sampling with ptrace instead (see spent doctor)", refusal->message);
    recorder->listener->notice(message);
    error_destroy(refusal);
    return NULL;
}

/* A sandbox that forbids sockets is no reason not to record. */
static void start_library_service(struct recorder *recorder)
{
    struct error *error = library_service_start(recorder->library, &recorder->ledger, recorder->engine);
    SCOPED_LOCK(&recorder->collector->lock);
    if (error)
        builder_note(&recorder->collector->builder, NOTE_WARNING, "libspent is off: %s.", error->message);
    error_destroy(error);
}

static struct error *start(struct recorder *recorder)
{
    const struct record_options *options = recorder->options;
    TRY(output_create(options->output_path, &recorder->recording->output));
    TRY(options->pid ? find_process(recorder) : fork_command(recorder));
    /* The recorder holds a descriptor for each core and each mapped file. The target has its own limit by now. */
    raise_descriptor_limit();
    recorder->collector = collector_create();
    recorder->collector->pauses.starts_paused = options->paused;
    ledger_init(&recorder->ledger, recorder->collector);
    if (options->wall)
        recorder->ledger.wall_metric = collector_add_metric(recorder->collector, WALL_METRIC, NANOSECONDS);
    if (options->pid && !options->no_runtime_flags)
        take_jvm_snapshot(recorder->collector, recorder->pid);
    TRY(start_engine(recorder));
    for (enum naming_lane lane = 0; lane < LANE_COUNT; lane++)
        TRY(namer_start(&recorder->namers[lane], recorder->collector, lane));
    begin_run(recorder);
    TRY(flusher_start(&recorder->flusher, recorder->collector, &recorder->recording->output));
    if (recorder->library)
        start_library_service(recorder);
    if (recorder->calls)
        TRY(call_counter_start(recorder->calls, recorder->collector, recorder->pid));
    return NULL;
}

/* The file takes its name first, so that a command never runs without one. An earlier recording is not moved for a
 * command that does not exist. Sets `misplaced` if the name could not be taken. */
static struct error *launch_command(struct recorder *recorder, struct error **misplaced)
{
    struct output *output = &recorder->recording->output;
    SCOPED_FREE char *program = launch_find_program(&recorder->launch);
    bool is_there = program && !access(program, X_OK);
    *misplaced = is_there ? output_commit(output) : NULL;
    struct error *error = command_launch(&recorder->command);
    if (error && is_there && !*misplaced)
        output_withdraw(output);
    if (error)
        error_destroy(TAKE(*misplaced));
    else if (!is_there)
        *misplaced = output_commit(output);
    return error;
}

static void tell_of_write_failure(struct recorder *recorder)
{
    if (recorder->told_of_failure || !recorder->flusher.has_failed || !recorder->command.pid)
        return;
    recorder->told_of_failure = true;
    SCOPED_FREE char *message = format_text("%s; the command runs on, unrecorded", recorder->flusher.failure->message);
    recorder->listener->notice(message);
}

/* Sleeps until there may be news. Returns the signal that came, or 0. */
static int pause_briefly(struct recorder *recorder, u64 deadline)
{
    reap_strays(recorder->command.pid);
    tell_of_write_failure(recorder);
    u64 soon = monotonic_ns() + TICK_NS;
    return signal_relay_wait(&recorder->relay, recorder->command.pid, MIN(soon, deadline));
}

/* False if the deadline came first. */
static bool wait_for_command(struct recorder *recorder, u64 deadline)
{
    for (enum command_state state; (state = command_peek(&recorder->command)) != COMMAND_ENDED;) {
        if (monotonic_ns() >= deadline)
            return false;
        if (state == COMMAND_STOPPED)
            signal_relay_follow_stop(&recorder->relay, true);
        pause_briefly(recorder, deadline);
    }
    return true;
}

static bool attached_process_runs(struct recorder *recorder)
{
    struct proc_status status;
    return proc_read_status(recorder->pid, &status) && !proc_has_ended(&status);
}

static bool any_process_runs(struct recorder *recorder)
{
    SCOPED_LOCK(&recorder->collector->lock);
    return recorder->ledger.table.processes.count || recorder->ledger.known_until < recorder->command_ended;
}

static void show_progress(struct recorder *recorder, bool is_over)
{
    pthread_mutex_lock(&recorder->collector->lock);
    u64 samples = recorder->collector->sample_count;
    pthread_mutex_unlock(&recorder->collector->lock);
    recorder->listener->progress(recorder->pid, collector_time(recorder->collector, monotonic_ns()), samples, is_over);
}

/* With no command to pass signals to, Ctrl-C ends the recording. */
static void record_while(struct recorder *recorder, bool (*goes_on)(struct recorder *recorder))
{
    bool is_attached = recorder->options->pid;
    while (goes_on(recorder) && monotonic_ns() < recorder->deadline && !recorder->flusher.has_failed) {
        if (is_attached)
            show_progress(recorder, false);
        if (signal_asks_to_end(pause_briefly(recorder, recorder->deadline)))
            break;
        signal_relay_follow_stop(&recorder->relay, false);
    }
    if (is_attached)
        show_progress(recorder, true);
}

static void stop_engine(struct recorder *recorder, u64 time)
{
    struct engine *engine = TAKE(recorder->engine);
    library_service_stop(recorder->library);
    if (engine)
        engine->stop(engine, time);
    library_service_finish(recorder->library);
}

static void note_pauses(struct recorder *recorder, u64 end)
{
    struct collector *collector = recorder->collector;
    collector_run(collector)->flags |= RUN_WAS_PAUSED;
    if (!collector->pauses.was_started)
        builder_note(&collector->builder, NOTE_WARNING,
                     "Nothing was recorded, because the program never called spent_start. Leave out --paused.");
    else
        builder_note(
            &collector->builder, NOTE_METHOD, "Only the %s between spent_start and spent_stop were recorded.%s",
            format_duration(pauses_share(&collector->pauses, collector->origin, end, end - collector->origin)).text,
            recorder->calls ? " Calls were counted all the time." : "");
}

static void end_sampling(struct recorder *recorder, bool command_has_ended)
{
    u64 end = monotonic_ns();
    pthread_mutex_lock(&recorder->collector->lock);
    /* The engine may take a while to stop, and the processes run on. */
    u64 living_cpu = family_living_cpu(&recorder->family, !command_has_ended);
    pthread_mutex_unlock(&recorder->collector->lock);
    stop_engine(recorder, end);
    if (recorder->calls)
        call_counter_finish(recorder->calls);
    if (command_has_ended && recorder->command.pid)
        command_reap(&recorder->command);
    SCOPED_LOCK(&recorder->collector->lock);
    if (command_has_ended)
        family_note_survivors(&recorder->family, !recorder->options->duration);
    jit_registry_end_all(recorder->collector);
    if (recorder->options->paused)
        note_pauses(recorder, end);
    ledger_close(&recorder->ledger, end, family_total_cpu(&recorder->family, living_cpu));
}

static void record_command(struct recorder *recorder)
{
    bool has_ended = wait_for_command(recorder, recorder->deadline);
    if (has_ended && recorder->options->duration) {
        recorder->command_ended = monotonic_ns();
        command_reap(&recorder->command);
        record_while(recorder, any_process_runs);
    }
    end_sampling(recorder, has_ended);
    if (has_ended)
        return;
    recorder->listener->notice("the time of -d is up; the command runs on, unrecorded");
    wait_for_command(recorder, UINT64_MAX);
    command_reap(&recorder->command);
}

static void finish_naming(struct recorder *recorder)
{
    bool has_told = false;
    for (enum naming_lane lane = 0; lane < LANE_COUNT; lane++) {
        while (!namer_finish(&recorder->namers[lane], TICK_NS)) {
            if (!has_told && recorder->namers[lane].is_downloading) {
                recorder->listener->notice("downloading debug files from DEBUGINFOD_URLS; press Ctrl-C to do without");
                has_told = true;
            }
            if (signal_asks_to_end(signal_relay_wait(&recorder->relay, 0, 0)))
                recorder->namers[LANE_OWN].skip_downloads = recorder->namers[LANE_SYSTEM].skip_downloads = true;
        }
    }
}

static void collect_from_ghc(struct recorder *recorder)
{
    struct collector *collector = recorder->collector;
    u32 process = 0;
    EACH_ROW (entity, &collector->profile.entities)
        if (!process && entity->kind == ENTITY_PROCESS && entity->number == (u32)recorder->pid)
            process = ROW_ID(entity, &collector->profile.entities);
    ghc_watch_collect(recorder->ghc, collector_run(collector)->started,
                      haskell_threads_of(&collector->haskell, process), &collector->builder);
}

static struct error *run(struct recorder *recorder)
{
    TRY(start(recorder));
    struct error *error = NULL;
    if (recorder->options->pid)
        error = output_commit(&recorder->recording->output);
    else
        TRY(launch_command(recorder, &error));
    recorder->engine->begin(recorder->engine);
    output_confirm(&recorder->recording->output);
    if (recorder->options->pid) {
        record_while(recorder, attached_process_runs);
        end_sampling(recorder, false);
    } else {
        record_command(recorder);
    }
    finish_naming(recorder);

    SCOPED_LOCK(&recorder->collector->lock);
    if (recorder->ghc)
        collect_from_ghc(recorder);
    if (recorder->options->amend)
        recorder->options->amend(recorder->options->amendments, &recorder->collector->builder);
    struct run *row = collector_run(recorder->collector);
    row->flags |= RUN_COMPLETE | (recorder->options->pid ? 0 : RUN_EXITED);
    row->exit_status = (u32)recorder->command.exit_status;
    recorder->recording->has_run = true;
    recorder->recording->exit_status = recorder->command.exit_status;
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
    call_counter_destroy(recorder.calls);
    library_service_destroy(recorder.library);
    ghc_watch_destroy(recorder.ghc);
    finish_naming(&recorder);
    error = error_first_of(error, flusher_finish(&recorder.flusher));
    if (recording->has_run)
        error = error_first_of(error, output_ensure_in_place(&recording->output));
    command_deinit(&recorder.command);
    launch_deinit(&recorder.launch);
    ledger_deinit(&recorder.ledger);
    collector_destroy(recorder.collector);
    signal_relay_deinit(&recorder.relay);
    return error;
}
