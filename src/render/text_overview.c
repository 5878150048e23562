#include "render/text_overview.h"
#include "render/table.h"

#include <math.h>

enum { SHORTEST_COMMAND = 20 };
static const u64 WORTH_WAITING_NS = 50 * NS_PER_MS;
static const double UNSAMPLED_WORTH_A_WORD = 0.03;

static struct figure value_in_unit(const struct profile *profile, const struct metric *metric, u64 value)
{
    const char *unit = profile_text(profile, metric->unit);
    return text_equals(unit, NANOSECONDS) ? format_duration(value)
           : text_equals(unit, "bytes")   ? format_bytes(value)
                                          : format_count(value);
}

struct figure overview_value(const struct overview *overview, u64 value)
{
    return value_in_unit(overview->profile, overview_metric(overview), value);
}

struct figure overview_percent(const struct overview *overview, u64 value)
{
    return format_percent(value, overview->selected.total.value);
}

struct figure format_calls(const struct row *row)
{
    if (row->call_count == CALLS_NOT_COUNTED)
        return figure_of("not counted");
    return figure_of("%s%s", row->calls ? format_count(row->calls).text : "",
                     row->call_count == CALLS_AT_LEAST ? "+" : "");
}

static void add_counted(struct buffer *text, u64 count, const char *one, const char *many)
{
    buffer_printf(text, ", %s %s", format_count(count).text, count == 1 ? one : many);
}

static void add_totals(const struct overview *overview, struct buffer *text)
{
    const struct selected *selected = &overview->selected;
    const char *metric = profile_text(overview->profile, overview_metric(overview)->name);
    if (overview->runs.wall)
        buffer_printf(text, "%s wall, ", format_duration(overview->runs.wall).text);
    buffer_printf(text, "%s %s", overview_value(overview, selected->total.value).text,
                  text_equals(metric, CPU_METRIC) ? "CPU" : overview_subject(overview));
    if (!selected->is_everything)
        buffer_printf(text, " selected of %s",
                      overview_value(overview, selected->metrics[selected->metric].value).text);
    if (overview->process_count > 1)
        add_counted(text, overview->process_count, "process", "processes");
    if (overview->thread_count > MAX(overview->process_count, 1))
        add_counted(text, overview->thread_count, "thread", "threads");
    if (overview_metric(overview)->kind == METRIC_SAMPLED ||
        (overview_metric(overview)->kind != METRIC_EXACT && selected->total.samples))
        add_counted(text, selected->total.samples, "sample", "samples");
    if (overview->quality.cut.samples)
        buffer_printf(text, " (%s cut)", format_count(overview->quality.cut.samples).text);
    else if (selected->total.samples && !profile_is_imported(overview->profile) &&
             (overview_metric(overview)->flags & METRIC_HAS_STACKS))
        buffer_add_text(text, " (all stacks whole)");
}

/* The start of a command says the most. */
static char *short_command(const char *command, size_t width)
{
    SCOPED_FREE char *text = printable(command);
    if (text_width(text) <= width)
        return TAKE(text);
    size_t program_length = strcspn(text, " ");
    const char *slash = memrchr(text, '/', program_length), *start = slash ? slash + 1 : text;
    if (text_width(start) <= width)
        return copy_text(start);
    return format_text("%.*s...", (int)bytes_that_fit(start, width - 3), start);
}

void print_header(const struct overview *overview, const struct terminal *terminal)
{
    const struct profile *profile = overview->profile;
    SCOPED_BUFFER(totals);
    add_totals(overview, &totals);
    size_t run_count = profile->runs.count - 1;
    SCOPED_FREE char *command = run_count > 1
                                    ? format_text("%zu runs", run_count)
                                    : short_command(profile_text(profile, vector_last(&profile->runs)->command),
                                                    MAX(excess(terminal->width, totals.size + 2), SHORTEST_COMMAND));
    terminal_paragraph(terminal, STYLE_BOLD, "", "%s%s%s", command, *command ? ": " : "", buffer_text(&totals));
}

static void print_other_metrics(const struct overview *overview, const struct terminal *terminal)
{
    const struct profile *profile = overview->profile;
    SCOPED_BUFFER(text);
    EACH_ROW (metric, &profile->metrics)
        if (metric != overview_metric(overview))
            buffer_printf(
                &text, "%s%s %s", text.size ? ", " : "", profile_text(profile, metric->name),
                value_in_unit(profile, metric, overview->selected.metrics[ROW_ID(metric, &profile->metrics)].value)
                    .text);
    if (text.size)
        terminal_paragraph(terminal, STYLE_PLAIN, "", "Other metrics (--metric NAME): %s", buffer_text(&text));
}

void print_categories(const struct overview *overview, const struct terminal *terminal)
{
    SCOPED(breakdown_deinit) struct breakdown categories;
    bool is_wall = text_equals(profile_text(overview->profile, overview_metric(overview)->name), WALL_METRIC);
    breakdown_init(&categories, &overview->selected, is_wall ? KEY_STATE : KEY_TIER);
    SCOPED_BUFFER(text);
    EACH_ROW (row, &categories.rows)
        if (share_of(row->self.value, overview->selected.total.value) >= 0.0005)
            buffer_printf(&text, "%s%s %s", text.size ? "   " : "", row->name,
                          overview_percent(overview, row->self.value).text);
    if (text.size && !is_wall &&
        text_equals(profile_text(overview->profile, vector_last(&overview->profile->runs)->engine), "ptrace"))
        buffer_add_text(&text, "   (time in the kernel counts for its caller)");
    if (text.size)
        terminal_paragraph(terminal, STYLE_PLAIN, "", "%s", buffer_text(&text));
    print_other_metrics(overview, terminal);
}

static const char *explain_unsampled(enum reason reason)
{
    switch (reason) {
    case REASON_KERNEL:
        return "time in the kernel, which only root may sample here";
    case REASON_SHORT_THREADS:
        return "threads and processes too short to be sampled; a higher -F sees more of them";
    case REASON_START_AND_EXIT:
        return "the start and the end of processes and threads";
    case REASON_SWITCHES:
        return "the cost of switching between threads";
    case REASON_FORBIDDEN:
        return "processes that may not be sampled";
    case REASON_SHORT_WAITS:
        return "waits that were too short to be seen";
    case REASON_LOST:
        return "the samples that were lost";
    default:
        return "moments at which no sample could be taken";
    }
}

static void print_unsampled(const struct overview *overview, const struct terminal *terminal)
{
    const struct quality *quality = &overview->quality;
    if (share_of(quality->unsampled.value, overview->selected.total.value) < UNSAMPLED_WORTH_A_WORD ||
        (overview->runs.wall < WORTH_WAITING_NS && overview->selected.total.samples < ENOUGH_SAMPLES))
        return;
    enum reason reason = quality_main_reason(quality, REASON_KERNEL, REASON_MISSED);
    terminal_paragraph(terminal, STYLE_PLAIN, "",
                       "%s is " UNSAMPLED_NAME ": the kernel counted it and no sample saw it. That is mostly %s.",
                       overview_percent(overview, quality->unsampled.value).text, explain_unsampled(reason));
}

static bool mostly_waited(const struct overview *overview)
{
    const struct run_totals *runs = &overview->runs;
    return runs->wall >= WORTH_WAITING_NS && !runs->was_paused &&
           runs->cpu + runs->runnable + runs->held < runs->wall / 2 && overview->selected.is_everything &&
           text_equals(profile_text(overview->profile, overview_metric(overview)->name), CPU_METRIC);
}

static void print_waiting(const struct overview *overview, const struct terminal *terminal)
{
    const struct run_totals *runs = &overview->runs;
    terminal_paragraph(terminal, STYLE_WARNING, "",
                       "The program mostly waited: it used %s of CPU time in %s. To see where, %s.",
                       format_duration(runs->cpu).text, format_duration(runs->wall).text,
                       runs->has_wall_metric ? "add --metric wall" : "record with --wall");
}

static void print_thinness(const struct overview *overview, const struct terminal *terminal)
{
    u64 samples = overview->selected.total.samples;
    bool is_explained = !samples && overview->quality.by_reason[REASON_FORBIDDEN].value;
    if (samples >= ENOUGH_SAMPLES || is_explained || overview_metric(overview)->kind != METRIC_SAMPLED)
        return;
    const char *advice = !overview->selected.is_everything ? "Widen the selection."
                         : overview->functions.has_stacks  ? "Give the program more to do, or raise -F."
                                                           : "Give the program more to do.";
    /* The 95% margin of a share of one half. */
    if (samples)
        terminal_paragraph(terminal, STYLE_WARNING, "",
                           "Too few samples to trust: with %" PRIu64 ", a share may be off by %.0f points. %s", samples,
                           98 / sqrt((double)samples), advice);
    else
        terminal_paragraph(terminal, STYLE_WARNING, "", "No samples, which is too few to tell anything. %s", advice);
}

static void print_counting(const struct overview *overview, const struct terminal *terminal)
{
    EACH_ROW (row, &overview->functions.rows)
        if (row->kind == FUNCTION_MARKER && text_equals(row->name, COUNTING_NAME))
            terminal_paragraph(terminal, STYLE_PLAIN, "",
                               "%s of the %s is the counting itself: " COUNTING_NAME ", which totals include.",
                               overview_percent(overview, row->total.value).text, overview_subject(overview));
    if (overview->runs.held >= MAX(WORTH_WAITING_NS, overview->runs.wall / 10))
        terminal_paragraph(terminal, STYLE_PLAIN, "", "The program waited %s for spent to plan the counting.",
                           format_duration(overview->runs.held).text);
    if (overview->profile->arcs.count > 1 && !overview->selected.is_everything)
        terminal_paragraph(terminal, STYLE_PLAIN, "",
                           "Calls and entries were counted for the whole run, so a selection leaves them out.");
}

void print_caveats(const struct overview *overview, const struct terminal *terminal)
{
    const struct profile *profile = overview->profile;
    EACH_ROW (note, &profile->notes)
        terminal_paragraph(terminal,
                           note->kind == NOTE_WARNING  ? STYLE_WARNING
                           : note->kind == NOTE_CHANGE ? STYLE_DIM
                                                       : STYLE_PLAIN,
                           "", "%s", profile_text(profile, note->text));
    if (overview->selected.lost_samples)
        terminal_paragraph(terminal, STYLE_WARNING, "",
                           "%s samples were lost because the recorder fell behind. Lower -F, or raise the "
                           "locked-memory limit (ulimit -l).",
                           format_count(overview->selected.lost_samples).text);
    if (overview->functions.totals_are_estimates)
        terminal_paragraph(terminal, STYLE_PLAIN, "",
                           "Totals are estimates: as in gprof, a function's time is divided among its callers by their "
                           "numbers of calls.");
    if (overview->functions.cycle_count && !overview->functions.has_stacks)
        terminal_paragraph(terminal, STYLE_PLAIN, "",
                           "The total of a function in a <cycle> leaves out its calls within that cycle.");
    print_counting(overview, terminal);
    if (mostly_waited(overview))
        print_waiting(overview, terminal);
    print_thinness(overview, terminal);
    print_unsampled(overview, terminal);
}

void print_findings(const struct overview *overview, const struct terminal *terminal)
{
    VECTOR_EACH (finding, &overview->findings)
        terminal_paragraph(terminal, finding->severity == SEVERITY_PROBLEM ? STYLE_WARNING : STYLE_PLAIN, "", "%s %s",
                           finding->message, finding->advice);
}
