#include "base/text.h"
#include "cli/reading.h"
#include "cli/verb.h"
#include "render/diff_report.h"
#include "render/page.h"

enum { STATUS_ROSE = 3, USUAL_ROWS = 20 };

static const struct option_spec diff_options[] = {
    {"fail-above", 0, "PERCENT", "exit with 3 if the total rose by more than this, and by more than noise"},
    KEY_OPTION,
    {"limit", 'n', "ROWS", "show this many rows (default: 20), or all for 0"},
    {"json", 0, NULL, "write all rows as JSON"},
    {"output", 'o', "PAGE.html", "write a page with a differential flame graph, or with --json write that there"},
    HELP_OPTION,
    {0},
};

static struct error *open_both(const struct arguments *arguments, struct reading *before, struct reading *after)
{
    SCOPED(text_vector_deinit) text_vector paths = {0};
    list_inputs(arguments, &paths);
    if (paths.count != 2)
        return error_advise(error_usage("diff takes two files"),
                            "For the last two recordings: spent diff " DEFAULT_PROFILE_PATH
                            ".old " DEFAULT_PROFILE_PATH);
    TRY(reading_open_files(before, arguments, paths.items, 1, NULL));
    const struct metric *metric = overview_metric(&before->overview);
    struct error *error =
        reading_open_files(after, arguments, paths.items + 1, 1, profile_text(&before->profile, metric->name));
    if (error)
        return error_prefix(error, "cannot compare with %s", paths.items[1]);
    const char *unit = profile_text(&before->profile, metric->unit),
               *other = profile_text(&after->profile, overview_metric(&after->overview)->unit);
    if (!text_equals(unit, other))
        return error_advise(error_failure("one file measures in %s, and the other in %s", unit, other),
                            "Choose a metric that they share with --metric.");
    reading_print_warnings(before);
    reading_print_warnings(after);
    return NULL;
}

/* Makes one profile of the two, with a metric for each. */
static struct error *write_comparison_page(struct reading *before, struct reading *after, FILE *file)
{
    SCOPED(reading_deinit) struct reading both = {0};
    profile_init(&both.profile);
    SCOPED(builder_deinit) struct builder joining;
    builder_init(&joining, &both.profile);
    for (size_t i = 0; i < 2; i++) {
        struct reading *side = i ? after : before;
        selected_apply(&side->overview.selected, &side->profile);
        SCOPED(builder_deinit) struct builder builder;
        builder_init(&builder, &side->profile);
        side->profile.metrics.items[side->overview.selected.metric].name =
            builder_text(&builder, i ? AFTER_METRIC : BEFORE_METRIC);
        builder_merge(&joining, &side->profile);
    }
    TRY(profile_validate(&both.profile));
    TRY(overview_init(&both.overview, &both.profile, &(struct selection){.metric = AFTER_METRIC}));
    write_page(&(struct page){&both.overview, .is_comparison = true}, file);
    return NULL;
}

static struct error *run_diff(const struct arguments *arguments, int *status)
{
    const char *limit = arguments_value(arguments, "fail-above"), *path = arguments_value(arguments, "output");
    SCOPED_FREE char *number = limit ? copy_text_part(limit, strlen(limit) - text_ends_with(limit, "%")) : NULL;
    double percent = 0;
    if (limit && (!parse_decimal(number, &percent) || percent < 0))
        return error_usage("--fail-above takes a percentage, not '%s'", limit);
    enum key key = KEY_FUNCTION;
    TRY(parse_key(arguments, &key));
    u64 most_rows = USUAL_ROWS;
    TRY(arguments_number(arguments, "limit", 0, UINT32_MAX, &most_rows));
    SCOPED(reading_deinit) struct reading before = {0}, after = {0};
    TRY(open_both(arguments, &before, &after));
    TRY(require_key(&before.profile, key));
    TRY(require_key(&after.profile, key));
    SCOPED(comparison_deinit) struct comparison comparison;
    comparison_init(&comparison, &before.overview, &after.overview, key);

    FILE *file;
    TRY(open_result(path, &file));
    struct terminal terminal = terminal_for(file);
    struct error *error = NULL;
    if (arguments_value(arguments, "json"))
        write_comparison_json(&comparison, file);
    else if (path && !text_equals(path, "-"))
        error = write_comparison_page(&before, &after, file);
    else
        print_comparison(&comparison, most_rows, &terminal);
    const struct change *total = &comparison.total;
    if (limit && total->is_significant &&
        100 * (double)excess(total->after.value, total->before.value) > percent * (double)total->before.value) {
        SCOPED_FREE char *message = format_text("the total rose by more than %s%%", number);
        print_notice(message);
        *status = STATUS_ROSE;
    }
    return error_first_of(error, close_result(path, file));
}

const struct verb diff_verb = {
    .name = "diff",
    .purpose = "Compare two profiles",
    .usage = "spent diff BEFORE AFTER [OPTIONS]",
    .examples = "spent diff " DEFAULT_PROFILE_PATH ".old " DEFAULT_PROFILE_PATH "\n"
                "spent diff main.spent branch.spent --fail-above 5",
    .groups = (const struct option_group[]){{"Options", diff_options}, READING_GROUPS, {0}},
    .run = run_diff,
};
