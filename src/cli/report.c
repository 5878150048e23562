#include "analysis/call_graph.h"
#include "base/text.h"
#include "cli/reading.h"
#include "cli/verb.h"
#include "render/data_report.h"
#include "render/runtime_report.h"
#include "render/text_report.h"

enum { FEWEST_ROWS_ON_TERMINAL = 15, LINES_AROUND_TABLE = 10 };
static const double DEFAULT_LEAST_PERCENT = 0.5;

static const struct option_spec report_options[] = {
    KEY_OPTION,
    {"tree", 0, NULL, "the call tree, from the roots down"},
    {"callers", 0, "FUNCTION", "who calls FUNCTION, and who calls them"},
    {"graph", 0, NULL, "each function between its callers and callees, as in gprof"},
    {"runtime", 0, NULL, "the heap, the collector, sparks or tasks, and capabilities"},
    {"json", 0, NULL, "all rows as JSON"},
    {"csv", 0, NULL, "all rows as CSV"},
    {"sort", 0, "COLUMN", "order the table by self (the default) or total", .choices = "self total"},
    {"limit", 'n', "ROWS", "show this many rows, 0 for all (default: a screenful)"},
    {"min-percent", 0, "PERCENT", "leave smaller parts out of a tree or graph (default: 0.5)"},

    HELP_OPTION,
    {0},
};

static struct error *parse_text_options(const struct arguments *arguments, const struct terminal *terminal,
                                        struct text_options *options)
{
    bool fills_screen = terminal->height && !arguments_value(arguments, "graph");
    u64 most_rows = fills_screen ? MAX(excess(terminal->height, LINES_AROUND_TABLE), FEWEST_ROWS_ON_TERMINAL) : 0;
    TRY(arguments_number(arguments, "limit", 0, UINT32_MAX, &most_rows));
    size_t column = 0;
    TRY(arguments_choice(arguments, "sort", (const char *[]){"self", "total"}, 2, &column));
    const char *least = arguments_value(arguments, "min-percent");
    double percent = DEFAULT_LEAST_PERCENT;
    if (least && (!parse_decimal(least, &percent) || percent > 100))
        return error_usage("--min-percent takes a number from 0 to 100, not '%s'", least);
    *options = (struct text_options){most_rows, percent / 100, column == 1};
    return NULL;
}

struct report {
    const struct arguments *arguments;
    const struct overview *overview;
    const struct breakdown *breakdown;
    id_vector callees; /* the rows of --callers */
};

static void print_body(const struct report *report, const struct text_options *options, const struct terminal *terminal)
{
    /* Counts belong to single calls, which a tree of callers has no place for. */
    if (report->callees.count && report->breakdown->has_stacks && !report->breakdown->has_calls) {
        SCOPED(call_tree_deinit) struct call_tree callers;
        call_tree_callers(&report->breakdown->tree, &report->callees, &callers);
        print_tree(report->overview, report->breakdown, &callers, options, terminal);
    } else if (arguments_value(report->arguments, "tree")) {
        print_tree(report->overview, report->breakdown, &report->breakdown->tree, options, terminal);
    } else if (report->callees.count || arguments_value(report->arguments, "graph")) {
        print_graph(report->overview, report->breakdown, &report->callees, options, terminal);
    } else {
        print_rows(report->overview, report->breakdown, options, terminal);
    }
}

static void print_text(const struct report *report, const struct text_options *options, const struct terminal *terminal)
{
    print_header(report->overview, terminal);
    print_categories(report->overview, terminal);
    putchar('\n');
    /* A file with no samples has only the runtime's figures to show. */
    bool shows_runtime =
        arguments_value(report->arguments, "runtime") ||
        (report->overview->facts.facts.count && !report->arguments->options.count &&
         !report->overview->selected.total.samples &&
         text_equals(profile_text(report->overview->profile, overview_metric(report->overview)->unit), NANOSECONDS));
    if (shows_runtime || report->breakdown->rows.count > 1) {
        if (shows_runtime)
            print_runtime(&report->overview->facts, terminal);
        else
            print_body(report, options, terminal);
        if (report->overview->findings.count)
            putchar('\n');
    }
    print_findings(report->overview, terminal);
    print_caveats(report->overview, terminal);
}

static void keep_arcs_into(const id_vector *callees, arc_vector *arcs)
{
    size_t kept = 0;
    VECTOR_EACH (arc, arcs) {
        bool is_wanted = false;
        VECTOR_EACH (callee, callees)
            is_wanted |= arc->callee == *callee;
        if (is_wanted)
            arcs->items[kept++] = *arc;
    }
    arcs->count = kept;
}

static void write_data(const struct report *report, void (*write)(const struct report_data *, FILE *))
{
    SCOPED(vector_deinit) arc_vector arcs = {0};
    bool wants_arcs = report->callees.count || arguments_value(report->arguments, "graph");
    if (wants_arcs)
        breakdown_arcs(report->breakdown, &arcs);
    if (report->callees.count)
        keep_arcs_into(&report->callees, &arcs);
    write(&(struct report_data){report->overview, report->breakdown, wants_arcs ? &arcs : NULL,
                                arguments_value(report->arguments, "tree") != NULL},
          stdout);
}

static struct error *run_report(const struct arguments *arguments, int *status)
{
    (void)status;
    TRY(arguments_exclusive(arguments, (const char *[]){"tree", "callers", "graph", "runtime", NULL}));
    TRY(arguments_exclusive(arguments, (const char *[]){"runtime", "csv", NULL}));
    TRY(arguments_exclusive(arguments, (const char *[]){"json", "csv", NULL}));
    enum key key = KEY_FUNCTION;
    TRY(parse_key(arguments, &key));
    const char *callee = arguments_value(arguments, "callers");
    if (!key_has_stacks(key) && (callee || arguments_value(arguments, "tree") || arguments_value(arguments, "graph")))
        return error_advise(error_usage("a %s has no callers or callees", key_name(key)),
                            "Leave out --by. To see the calls of one thread or process, add --thread or --process.");
    struct terminal terminal = terminal_for(stdout);
    struct text_options options;
    TRY(parse_text_options(arguments, &terminal, &options));

    SCOPED(reading_deinit) struct reading reading = {0};
    TRY(reading_open(&reading, arguments));
    TRY(require_key(&reading.profile, key));
    if (arguments_value(arguments, "runtime") && !reading.overview.facts.facts.count &&
        !arguments_value(arguments, "json"))
        return error_advise(error_failure("the profile has no figures from a runtime"),
                            "They come from a Haskell program that is linked with -rtsopts or -eventlog, or from "
                            "libspent.\nThe samples' own split is in: spent report --by category");
    if (arguments_value(arguments, "tree"))
        TRY(require_stacks(overview_metric(&reading.overview), "--tree needs"));
    if (key != KEY_FUNCTION && (callee || arguments_value(arguments, "graph")))
        TRY(require_stacks(overview_metric(&reading.overview), "a graph of anything but functions needs"));
    SCOPED(breakdown_deinit) struct breakdown other = {0};
    if (key != KEY_FUNCTION)
        breakdown_init(&other, &reading.overview.selected, key);
    const struct breakdown *breakdown = key == KEY_FUNCTION ? &reading.overview.functions : &other;
    SCOPED(vector_deinit) id_vector callees = {0};
    if (callee)
        TRY(breakdown_find(breakdown, callee, &callees));

    struct report report = {arguments, &reading.overview, breakdown, callees};
    if (arguments_value(arguments, "json") || arguments_value(arguments, "csv")) {
        reading_print_warnings(&reading);
        write_data(&report, arguments_value(arguments, "json") ? write_json_report : write_csv_report);
    } else {
        print_text(&report, &options, &terminal);
    }
    return close_result(NULL, stdout);
}

const struct verb report_verb = {
    .name = "report",
    .purpose = "Show where the time of a recording went",
    .usage = "spent report [FILE...] [OPTIONS]\n"
             "FILE is " DEFAULT_PROFILE_PATH " by default. Several files are merged.",
    .examples = "spent report                       the functions that took the most time\n"
                "spent report --callers malloc      where malloc's time came from\n"
                "spent report --tree --focus parse  the call tree of the stacks with parse in them\n"
                "spent report --by line --time 2..  source lines, after the first two seconds",
    .groups = (const struct option_group[]){{"Options", report_options}, READING_GROUPS, {0}},
    .run = run_report,
};
