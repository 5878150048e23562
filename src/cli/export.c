#include "cli/reading.h"
#include "cli/verb.h"
#include "render/data_report.h"

static const struct option_spec export_options[] = {
    {"format", 0, "FORMAT", "folded (for flame graphs), callgrind (for KCachegrind) or dot (for Graphviz)"},
    {"output", 'o', "OUT", "write to OUT instead of standard output"},
    KEY_OPTION,

    HELP_OPTION,
    {0},
};

static const struct format {
    const char *name;
    void (*write)(const struct overview *overview, const struct breakdown *breakdown, FILE *file);
    enum key function_key; /* what a function is in it */
    bool needs_stacks, only_functions;
} formats[] = {
    {"folded", write_folded, KEY_NAME, .needs_stacks = true},
    {"callgrind", write_callgrind, KEY_FUNCTION, .only_functions = true},
    {"dot", write_dot, KEY_FUNCTION},
};

static struct error *parse_format(const struct arguments *arguments, const struct format **format)
{
    if (!arguments_value(arguments, "format"))
        return error_advise(error_usage("export needs a format"), "For example: spent export --format folded");
    const char *names[COUNT_OF(formats)];
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        names[i] = formats[i].name;
    size_t index = 0;
    TRY(arguments_choice(arguments, "format", names, COUNT_OF(names), &index));
    *format = &formats[index];
    return NULL;
}

static struct error *run_export(const struct arguments *arguments, int *status)
{
    (void)status;
    const struct format *format = formats;
    TRY(parse_format(arguments, &format));
    enum key key = KEY_FUNCTION;
    TRY(parse_key(arguments, &key));
    if (format->only_functions && key != KEY_FUNCTION)
        return error_usage("the %s format holds functions, so it takes no --by", format->name);
    const char *path = arguments_value(arguments, "output");

    SCOPED(reading_deinit) struct reading reading = {0};
    TRY(reading_open(&reading, arguments));
    TRY(require_key(&reading.profile, key));
    if (format->needs_stacks || key != KEY_FUNCTION)
        TRY(require_stacks(overview_metric(&reading.overview), "this export needs"));
    reading_print_warnings(&reading);
    SCOPED(breakdown_deinit) struct breakdown breakdown;
    breakdown_init(&breakdown, &reading.overview.selected, key == KEY_FUNCTION ? format->function_key : key);
    FILE *file;
    TRY(open_result(path, &file));
    format->write(&reading.overview, &breakdown, file);
    return close_result(path, file);
}

const struct verb export_verb = {
    .name = "export",
    .purpose = "Write a recording in another tool's format",
    .usage = "spent export [FILE...] --format FORMAT [-o OUT] [OPTIONS]\n"
             "FILE is " DEFAULT_PROFILE_PATH " by default. Several files are merged.",
    .examples = "spent export --format folded | flamegraph.pl > flame.svg\n"
                "spent export --format dot --thread worker | dot -Tsvg > worker.svg\n"
                "spent export --format callgrind -o callgrind.out",
    .groups = (const struct option_group[]){{"Options", export_options}, READING_GROUPS, {0}},
    .run = run_export,
};
