#include "cli/reading.h"

#include <errno.h>

#include "base/files.h"
#include "base/text.h"
#include "cli/amendments.h"
#include "cli/verb.h"
#include "format/load.h"
#include "runtime/runtime.h"

const struct option_spec input_options[] = {
    {"input", 'i', "FILE", "read FILE, like a FILE given without -i"},
    {"binary", 0, "PROGRAM", "the program that wrote a gmon.out"},
    SYMBOLS_OPTION,
    CATEGORY_OPTION,
    {0},
};

const struct option_spec selection_options[] = {
    {"metric", 0, "NAME", "what to measure: cpu (the default), wall, or an event of -e"},
    {"time", 0, "FROM..TO", "seconds from the start; either may be left out"},
    {"pid", 0, "PID,...", "only these processes"},
    {"tid", 0, "TID,...", "only these threads"},
    {"process", 0, "REGEX", "only processes with a matching name"},
    {"thread", 0, "REGEX", "only threads with a matching name"},
    {"fiber", 0, "REGEX", "only fibers with a matching name"},
    {"centre", 0, "REGEX", "only what ran under a matching cost centre"},
    {"center", 0, "REGEX", NULL},
    {"label", 0, "KEY=REGEX", "only samples with such a label, as pprof files have them"},
    {"focus", 0, "REGEX", "only stacks that have a matching function"},
    {"ignore", 0, "REGEX", "no stacks that have a matching function"},
    {0},
};

struct error *parse_key(const struct arguments *arguments, enum key *key)
{
    const char *names[KEY_COUNT];
    for (enum key each = 0; each < KEY_COUNT; each++)
        names[each] = key_name(each);
    size_t index = *key;
    if (text_equals(arguments_value(arguments, "by") ?: "", "center"))
        index = KEY_CENTRE;
    else
        TRY(arguments_choice(arguments, "by", names, KEY_COUNT, &index));
    *key = (enum key)index;
    return NULL;
}

static bool parse_instant(const char *text, u64 if_empty, u64 *ns)
{
    *ns = if_empty;
    return !*text || parse_seconds(text, ns);
}

static struct error *parse_time_range(const char *range, struct selection *selection)
{
    const char *dots = strstr(range, "..");
    SCOPED_FREE char *from = dots ? copy_text_part(range, (size_t)(dots - range)) : NULL;
    if (!from || !parse_instant(from, 0, &selection->from) || !parse_instant(dots + 2, UINT64_MAX, &selection->until) ||
        selection->from > selection->until)
        return error_advise(error_usage("'%s' is not a range of time", range),
                            "Give seconds from the start, as in --time 1.5..3, --time 2.. or --time ..0.4");
    selection->has_time_range = true;
    return NULL;
}

static struct error *parse_ids(const struct arguments *arguments, const char *name, id_vector *ids)
{
    SCOPED(text_vector_deinit) text_vector items = {0};
    arguments_list(arguments, name, &items);
    VECTOR_EACH (item, &items) {
        u64 id;
        if (!parse_unsigned(*item, &id) || id > UINT32_MAX)
            return error_advise(error_usage("--%s takes numbers, not '%s'", name, *item),
                                "To choose by name, use --process or --thread.");
        vector_push(ids, (u32)id);
    }
    return NULL;
}

static struct error *parse_selection(const struct arguments *arguments, char **label_key, struct selection *selection)
{
    static const char *const pattern_options[PATTERN_COUNT] = {
        [PATTERN_THREAD] = "thread", [PATTERN_PROCESS] = "process", [PATTERN_FIBER] = "fiber",
        [PATTERN_CENTRE] = "centre", [PATTERN_FOCUS] = "focus",     [PATTERN_IGNORE] = "ignore",
    };
    for (size_t i = 0; i < PATTERN_COUNT; i++)
        VECTOR_EACH (option, &arguments->options)
            if (pattern_options[i] && text_equals(option->name, pattern_options[i]))
                vector_push(&selection->patterns[i], option->value);
    const char *label = arguments_value(arguments, "label"), *equals = label ? strchr(label, '=') : NULL;
    if (label && !equals)
        return error_usage("--label takes KEY=REGEX, not '%s'", label);
    if (label) {
        selection->label_key = *label_key = copy_text_part(label, (size_t)(equals - label));
        vector_push(&selection->patterns[PATTERN_LABEL], equals + 1);
    }
    selection->metric = arguments_value(arguments, "metric");
    const char *range = arguments_value(arguments, "time");
    if (range)
        TRY(parse_time_range(range, selection));
    TRY(parse_ids(arguments, "pid", &selection->pids));
    return parse_ids(arguments, "tid", &selection->tids);
}

void list_inputs(const struct arguments *arguments, text_vector *paths)
{
    VECTOR_EACH (option, &arguments->options)
        if (text_equals(option->name, "input"))
            vector_push(paths, copy_text(option->value));
    VECTOR_EACH (operand, &arguments->operands)
        vector_push(paths, copy_text(*operand));
}

struct error *reading_open(struct reading *reading, const struct arguments *arguments)
{
    SCOPED(text_vector_deinit) text_vector paths = {0};
    list_inputs(arguments, &paths);
    if (!paths.count)
        vector_push(&paths, copy_text(DEFAULT_PROFILE_PATH));
    return reading_open_files(reading, arguments, paths.items, paths.count, NULL);
}

struct error *reading_open_files(struct reading *reading, const struct arguments *arguments, char *const *paths,
                                 size_t count, const char *metric_name)
{
    SCOPED(selection_deinit) struct selection selection = {0};
    SCOPED_FREE char *label_key = NULL;
    TRY(parse_selection(arguments, &label_key, &selection));
    SCOPED(amendments_deinit) struct amendments amendments = {0};
    TRY(amendments_parse(&amendments, arguments));
    profile_init(&reading->profile);
    selection.metric = selection.metric ?: metric_name;
    TRY(profile_load_files(paths, count, &(struct load_options){arguments_value(arguments, "binary")},
                           &reading->profile));
    SCOPED(builder_deinit) struct builder builder;
    builder_init(&builder, &reading->profile);
    amendments_apply(&amendments, &builder);
    TRY(runtimes_categorise(&reading->profile));
    /* Only wall time has more than one state. */
    EACH_ROW (metric, &reading->profile.metrics)
        if (!selection.metric && text_equals(arguments_value(arguments, "by") ?: "", key_name(KEY_STATE)) &&
            text_equals(profile_text(&reading->profile, metric->name), WALL_METRIC))
            selection.metric = WALL_METRIC;
    return overview_init(&reading->overview, &reading->profile, &selection);
}

void reading_deinit(struct reading *reading)
{
    overview_deinit(&reading->overview);
    profile_deinit(&reading->profile);
}

void reading_print_warnings(const struct reading *reading)
{
    EACH_ROW (note, &reading->profile.notes)
        if (note->kind == NOTE_WARNING)
            print_notice(profile_text(&reading->profile, note->text));
}

static bool is_standard_output(const char *path)
{
    return !path || text_equals(path, "-");
}

struct error *open_result(const char *path, FILE **file)
{
    if (is_standard_output(path)) {
        *file = stdout;
        return NULL;
    }
    if (is_recording(path))
        return error_advise(error_failure("%s is a recording, which this would destroy", path),
                            "Choose another name with -o, or delete it first.");
    int descriptor = create_file(path);
    *file = descriptor < 0 ? NULL : fdopen(descriptor, "w");
    return *file ? NULL
                 : error_advise(error_from_errno(errno, "cannot write %s", path), "Choose another place with -o.");
}

struct error *close_result(const char *path, FILE *file)
{
    bool failed = fflush(file) || ferror(file);
    int cause = errno;
    if (file != stdout && fclose(file) && !failed) {
        failed = true;
        cause = errno;
    }
    return failed ? error_from_errno(cause, "cannot write %s", is_standard_output(path) ? "to standard output" : path)
                  : NULL;
}
