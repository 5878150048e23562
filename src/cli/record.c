#include <unistd.h>

#include "cli/amendments.h"
#include "cli/running.h"
#include "cli/verb.h"
#include "format/load.h"
#include "record/recorder.h"
#include "render/text_report.h"
#include "runtime/runtime.h"

enum { HIGHEST_FREQUENCY = 100000 };

static const struct option_spec record_options[] = {
    {"output", 'o', "FILE", "write to FILE (default: " DEFAULT_PROFILE_PATH "); an earlier one becomes FILE.old"},
    {"frequency", 'F', "HZ", "samples for each second of CPU time (default: 999, or 499 with ptrace)"},
    {"event", 'e', "EVENT,...", "also sample these events, by perf's names: page-faults, cycles, ..."},
    {"wall", 0, NULL, "also record where threads wait: locks, sleeps, input and output"},
    {"calls", 0, "REGEX", "also count every call; REGEX chooses files, by default all but the C runtime",
     .is_value_optional = true},
    {"paused", 0, NULL, "record only between the program's calls of spent_start and spent_stop"},
    {"pid", 'p', "PID", "attach to a running process instead, until Ctrl-C or -d"},
    {"duration", 'd', "SECONDS", "record for this long, even if the command ends and leaves children"},
    {"engine", 0, "ENGINE", "auto (the default), perf or ptrace", .choices = "auto perf ptrace"},
    {"no-runtime-flags", 0, NULL, "give node, java and Haskell programs no extra flags or variables"},
    SYMBOLS_OPTION,
    CATEGORY_OPTION,
    {"call-stacks", 'g', NULL, "does nothing: stacks are always recorded"},
    HELP_OPTION,
    {0},
};

static const struct option_group record_groups[] = {{"Options", record_options}, {0}};

static struct error *parse_options(const struct arguments *arguments, struct record_options *options)
{
    static const char *const engines[] = {[ENGINE_AUTO] = "auto", [ENGINE_PERF] = "perf", [ENGINE_PTRACE] = "ptrace"};
    TRY(parse_target(arguments, &options->pid, &options->duration));
    options->command = arguments->operands.items;
    options->wall = arguments_value(arguments, "wall") != NULL;
    options->no_runtime_flags = arguments_value(arguments, "no-runtime-flags") != NULL;
    options->calls = arguments_value(arguments, "calls");
    if (options->calls && options->pid)
        return error_advise(error_usage("calls cannot be counted in a process that is already running"),
                            "Start it with: spent --calls -- COMMAND");
    options->paused = arguments_value(arguments, "paused") != NULL;
    if (options->paused && options->pid)
        return error_advise(error_usage("a process that is already running cannot reach spent with spent_start"),
                            "Start it with: spent --paused -- COMMAND");
    options->output_path = arguments_value(arguments, "output") ?: DEFAULT_PROFILE_PATH;
    if (!*options->output_path || text_equals(options->output_path, "-"))
        return error_advise(error_usage("a recording needs a file: standard output belongs to the command"),
                            "Name one with -o FILE.");
    u64 frequency = 0;
    TRY(arguments_number(arguments, "frequency", 1, HIGHEST_FREQUENCY, &frequency));
    options->frequency = (u32)frequency;
    size_t engine = ENGINE_AUTO;
    TRY(arguments_choice(arguments, "engine", engines, COUNT_OF(engines), &engine));
    options->engine = (enum engine_choice)engine;
    return parse_events(arguments, &options->events);
}

static void options_deinit(struct record_options *options)
{
    vector_deinit(&options->events);
}

static void print_receipt(const struct overview *overview, const char *path, const struct terminal *terminal)
{
    print_header(overview, terminal);
    print_caveats(overview, terminal);
    terminal_paragraph(terminal, STYLE_PLAIN, "", "Saved %s. Read it with spent report.", path);
}

typedef void result_printer(const struct overview *overview, const char *path, const struct terminal *terminal);

/* Reads the file back, so what is shown is what was kept. */
static struct error *print_result(const struct output *output, const char *metric, result_printer *print)
{
    if (!output->is_regular || !output->size)
        return NULL;
    SCOPED(profile_deinit) struct profile profile;
    profile_init(&profile);
    lseek(output->descriptor, 0, SEEK_SET);
    TRY(profile_load_descriptor(output->descriptor, output->path, &(struct load_options){0}, &profile));
    TRY(runtimes_categorise(&profile));
    SCOPED(overview_deinit) struct overview overview;
    TRY(overview_init(&overview, &profile, &(struct selection){.metric = metric}));
    struct terminal terminal = terminal_for(stderr);
    print(&overview, output->path, &terminal);
    return NULL;
}

static void show_progress(pid_t pid, u64 elapsed, u64 samples, bool is_over)
{
    SCOPED_FREE char *line = format_text("Recording process %d: %.1f s, %s samples. Ctrl-C ends it.", pid,
                                         (double)elapsed / NS_PER_S, format_count(samples).text);
    print_progress(is_over ? "" : line);
}

static void amend(const void *amendments, struct builder *builder)
{
    amendments_apply(amendments, builder);
}

static struct error *record_and_print(const struct arguments *arguments, result_printer *print, int *status)
{
    SCOPED(amendments_deinit) struct amendments amendments = {0};
    SCOPED(options_deinit) struct record_options options = {.amend = amend, .amendments = &amendments};
    TRY(parse_options(arguments, &options));
    TRY(amendments_parse(&amendments, arguments));
    struct recording recording;
    struct error *error = record(&options, &(struct record_listener){print_notice, show_progress}, &recording);
    if (recording.has_run) {
        *status = recording.exit_status;
        error = error ?: print_result(&recording.output, options.wall ? WALL_METRIC : NULL, print);
    }
    if (error && recording.has_run && !options.pid)
        error =
            error_prefix(error, "the command ended with status %d, but its recording failed", recording.exit_status);
    output_deinit(&recording.output);
    return error;
}

static struct error *run_record(const struct arguments *arguments, int *status)
{
    return record_and_print(arguments, print_receipt, status);
}

static struct error *run_profile(const struct arguments *arguments, int *status)
{
    return record_and_print(arguments, print_summary, status);
}

const struct verb record_verb = {
    .name = "record",
    .purpose = "Run a command and save its profile, without the summary",
    .usage = "spent record [OPTIONS] -- COMMAND...\nspent record [OPTIONS] -p PID",
    .examples = "spent record -o before.spent -- make -j4\n"
                "spent record -F 4999 -e page-faults -- ./server --quick\n"
                "spent record --wall -p 1234 -d 10",
    .groups = record_groups,
    .runs_command = true,
    .run = run_record,
};

const struct verb profile_verb = {
    .purpose = "Tell where a program's time went",
    .usage = "spent [OPTIONS] -- COMMAND...   run COMMAND, save its profile and print a summary\n"
             "spent VERB ...                  spent VERB --help tells more",
    .examples = "spent -- python3 script.py\n"
                "spent ./app --its-own-option\n"
                "spent --wall -p 1234 -d 10\n"
                "spent report --tree",
    .groups = record_groups,
    .runs_command = true,
    .run = run_profile,
};
