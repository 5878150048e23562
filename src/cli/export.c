#include "cli/reading.h"
#include "cli/verb.h"
#include "render/data_report.h"

static const struct option_spec export_options[] = {
    {"format", 0, "FORMAT", "folded: one line for each stack, as flame graph tools read"},
    {"output", 'o', "OUT", "write to OUT instead of standard output"},
    KEY_OPTION,
    INPUT_OPTION,
    HELP_OPTION,
    {0},
};

static const char *const format_names[] = {"folded"};

static struct error *run_export(const struct arguments *arguments, int *status)
{
    (void)status;
    if (!arguments_value(arguments, "format"))
        return error_advise(error_usage("export needs a format"), "For example: spent export --format folded");
    size_t format;
    TRY(arguments_choice(arguments, "format", format_names, COUNT_OF(format_names), &format));
    enum key key = KEY_FUNCTION;
    TRY(parse_key(arguments, &key));
    const char *path = arguments_value(arguments, "output");

    SCOPED(reading_deinit) struct reading reading = {0};
    TRY(reading_open(&reading, arguments));
    reading_print_warnings(&reading);
    SCOPED(breakdown_deinit) struct breakdown breakdown;
    breakdown_init(&breakdown, &reading.overview.selected, key == KEY_FUNCTION ? KEY_NAME : key);
    FILE *file;
    TRY(open_result(path, &file));
    write_folded(&breakdown, file);
    return close_result(path, file);
}

const struct verb export_verb = {
    .name = "export",
    .purpose = "Write a recording in another tool's format",
    .usage = "spent export [FILE...] --format FORMAT [-o OUT] [OPTIONS]\n"
             "FILE is " DEFAULT_PROFILE_PATH " by default. Several files are merged.",
    .examples = "spent export --format folded | flamegraph.pl > flame.svg\n"
                "spent export --format folded --thread worker -o worker.txt",
    .groups = (const struct option_group[]){{"Options", export_options}, {"Selection", selection_options}, {0}},
    .run = run_export,
};
