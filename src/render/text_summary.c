#include "analysis/landmarks.h"
#include "render/runtime_report.h"
#include "render/short_name.h"
#include "render/text_report.h"

enum { SCREEN_HEIGHT = 24, FEWEST_ROWS = 5, MOST_ROWS = 15, WIDEST_PATH_STEP = 40, WIDEST_NAME_TO_TYPE = 40 };

static void add_path_step(struct buffer *text, const struct overview *overview, u32 node_id)
{
    const struct tree_node *node = &overview->functions.tree.nodes.items[node_id];
    SCOPED_FREE char *name = short_name(overview->functions.rows.items[node->row].name, WIDEST_PATH_STEP);
    buffer_printf(text, "%s%s", text->size ? " > " : "", name);
}

/* It keeps its first step and as many of its last as fit in two lines. */
static void print_hot_path(const struct overview *overview, const struct terminal *terminal)
{
    SCOPED(vector_deinit) id_vector path = {0};
    find_hot_path(&overview->functions, &path);
    if (path.count < 2 || overview->selected.total.samples < ENOUGH_SAMPLES / 2)
        return;
    SCOPED_BUFFER(text);
    for (size_t resume = 1;
         resume < path.count && (!text.size || text.size + 2 * (size_t)WIDEST_PATH_STEP > 2 * terminal->width);
         resume++) {
        text.size = 0;
        add_path_step(&text, overview, path.items[0]);
        buffer_add_text(&text, resume > 1 ? " > ..." : "");
        for (size_t i = resume; i < path.count; i++)
            add_path_step(&text, overview, path.items[i]);
    }
    u64 value = overview->functions.tree.nodes.items[*vector_last(&path)].total.value;
    terminal_paragraph(terminal, STYLE_PLAIN, "Hot path: ", "%s (%s)", buffer_text(&text),
                       overview_percent(overview, value).text);
}

/* The hottest function whose name is short enough to offer. */
static const char *name_to_try(const struct breakdown *functions)
{
    for (size_t id = 1; id < MIN(functions->rows.count, FEWEST_ROWS); id++) {
        const struct row *row = &functions->rows.items[id];
        SCOPED_FREE char *shown = printable(row->name);
        if (row->kind <= FUNCTION_NAMELESS && row->self.samples && strlen(row->name) <= WIDEST_NAME_TO_TYPE &&
            text_equals(shown, row->name))
            return row->name;
    }
    return NULL;
}

static void print_next_step(const struct overview *overview, const char *path, const struct terminal *terminal)
{
    SCOPED_BUFFER(command);
    buffer_add_text(&command, "spent report");
    if (!text_equals(path, DEFAULT_PROFILE_PATH)) {
        buffer_add_text(&command, *path == '-' ? " ./" : " ");
        buffer_add_shell_word(&command, path);
    }
    if (!(overview_metric(overview)->flags & METRIC_IS_DEFAULT))
        buffer_printf(&command, " --metric %s", profile_text(overview->profile, overview_metric(overview)->name));
    const char *name = name_to_try(&overview->functions);
    buffer_add_text(&command, name ? " --callers " : " --tree");
    if (name)
        buffer_add_shell_word(&command, name);
    if (!overview->selected.total.samples)
        terminal_paragraph(terminal, STYLE_PLAIN, "", "Saved %s.", path);
    else
        terminal_paragraph(terminal, STYLE_PLAIN, "", "Saved %s. Next: %s", path, buffer_text(&command));
}

static void print_below_table(const struct overview *overview, const char *path, const struct terminal *terminal)
{
    fputc('\n', terminal->file);
    print_hot_path(overview, terminal);
    print_runtime_briefly(&overview->facts, terminal);
    print_caveats(overview, terminal);
    print_findings(overview, terminal);
    print_next_step(overview, path, terminal);
}

static size_t lines_around_table(const struct overview *overview, const char *path, struct terminal terminal)
{
    SCOPED_FREE char *text = NULL;
    size_t size = 0, lines = 0;
    if (!(terminal.file = open_memstream(&text, &size)))
        memory_exhausted();
    print_header(overview, &terminal);
    print_categories(overview, &terminal);
    print_below_table(overview, path, &terminal);
    fclose(terminal.file);
    for (size_t i = 0; i < size; i++)
        lines += text[i] == '\n';
    /* Two blank lines, the heading, the row of the rest, a legend and the next prompt. */
    return lines + 6;
}

static void print_tables(const struct overview *overview, size_t rows, const struct terminal *terminal)
{
    enum { FEWEST_ROWS_OF_TWO = 4, LINES_OF_SECOND = 3 };
    const struct breakdown *functions = &overview->functions;
    SCOPED_FREE u64 *guests = guest_values(functions);
    if (share_of(guests[0], overview->selected.total.value) > 0.95) {
        print_rows(overview, functions, &(struct text_options){rows}, terminal);
        return;
    }
    rows = MAX(excess(rows, LINES_OF_SECOND) / 2, FEWEST_ROWS_OF_TWO);
    print_rows(overview, functions, &(struct text_options){rows, .rows = ROWS_OF_GUEST}, terminal);
    fputc('\n', terminal->file);
    print_rows(overview, functions, &(struct text_options){rows, .rows = ROWS_OF_HOST}, terminal);
}

void print_summary(const struct overview *overview, const char *path, const struct terminal *terminal)
{
    size_t room = excess(terminal->height ?: SCREEN_HEIGHT + 1, lines_around_table(overview, path, *terminal));
    fputc('\n', terminal->file);
    print_header(overview, terminal);
    if (overview->selected.total.samples) {
        print_categories(overview, terminal);
        fputc('\n', terminal->file);
        print_tables(overview, MIN(MAX(room, FEWEST_ROWS), MOST_ROWS), terminal);
    }
    print_below_table(overview, path, terminal);
}
