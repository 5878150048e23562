#include "render/table.h"
#include "render/text_report.h"

struct graph {
    const struct overview *overview;
    const struct breakdown *breakdown;
    u32 *index;                    /* by row: its entry's number, or 0 if it has none */
    arc_vector *callers, *callees; /* by row */
    struct text_table table;
};

static struct table_line line_for(const struct graph *graph, u32 row_id, struct weight self, struct weight total)
{
    const struct overview *overview = graph->overview;
    const struct row *row = &graph->breakdown->rows.items[row_id];
    return (struct table_line){
        .figures = {{""},
                    overview_percent(overview, total.value),
                    overview_value(overview, self.value),
                    overview_value(overview, total.value - self.value),
                    format_count(total.samples)},
        .indent = "    ",
        .name = row->name,
        .tag = graph->index[row_id] ? figure_of(" [%" PRIu32 "]", graph->index[row_id]) : (struct figure){""},
    };
}

static void add_entry(struct graph *graph, u32 row_id)
{
    const struct row *row = &graph->breakdown->rows.items[row_id];
    vector_push(&graph->table.lines, (struct table_line){.is_rule = true});
    bool is_recursive = false;
    /* The heaviest caller and callee stand next to the function. */
    for (size_t i = graph->callers[row_id].count; i--;) {
        const struct arc *arc = &graph->callers[row_id].items[i];
        is_recursive |= arc->caller == row_id;
        if (arc->caller != row_id)
            vector_push(&graph->table.lines, line_for(graph, arc->caller, arc->self, arc->total));
    }
    struct table_line own = line_for(graph, row_id, row->self, row->total);
    own.figures[0] = figure_of("[%" PRIu32 "]", graph->index[row_id]);
    own.tag = figure_of(" %s%s", own.figures[0].text, is_recursive ? " (recursive)" : "");
    own.indent = NULL;
    own.last = profile_module_name(graph->overview->profile, row->module);
    own.style = STYLE_BOLD;
    vector_push(&graph->table.lines, own);
    VECTOR_EACH (arc, &graph->callees[row_id])
        if (arc->callee != row_id)
            vector_push(&graph->table.lines, line_for(graph, arc->callee, arc->self, arc->total));
}

/* Rows in order of their first place in the tree, so that among equal totals a caller comes before its callee. */
static void list_entries(const struct graph *graph, double least_share, id_vector *entries)
{
    const struct breakdown *breakdown = graph->breakdown;
    EACH_ROW (node, &breakdown->tree.nodes) {
        if (graph->index[node->row] ||
            share_of(breakdown->rows.items[node->row].total.value, graph->overview->selected.total.value) < least_share)
            continue;
        vector_push(entries, node->row);
        graph->index[node->row] = (u32)entries->count;
    }
}

static int compare_entries(const void *left, const void *right, void *argument)
{
    const struct graph *graph = argument;
    u32 a = *(const u32 *)left, b = *(const u32 *)right;
    const struct row *rows = graph->breakdown->rows.items;
    return COMPARE(rows[b].total.value, rows[a].total.value) ?: COMPARE(graph->index[a], graph->index[b]);
}

static void number_entries(struct graph *graph, const struct text_options *options, id_vector *entries)
{
    list_entries(graph, options->least_share, entries);
    if (entries->count)
        qsort_r(entries->items, entries->count, sizeof *entries->items, compare_entries, graph);
    size_t kept = options->most_rows ? MIN(options->most_rows, entries->count) : entries->count;
    for (u32 i = 0; i < entries->count; i++)
        graph->index[entries->items[i]] = i < kept ? i + 1 : 0;
    entries->count = kept;
}

void print_graph(const struct overview *overview, const struct breakdown *breakdown, const struct text_options *options,
                 const struct terminal *terminal)
{
    size_t row_count = breakdown->rows.count;
    SCOPED_FREE u32 *index = NEW_ARRAY(u32, row_count);
    SCOPED_FREE arc_vector *callers = NEW_ARRAY(arc_vector, row_count);
    SCOPED_FREE arc_vector *callees = NEW_ARRAY(arc_vector, row_count);
    struct graph graph = {overview, breakdown, index, callers, callees, {.figure_count = 5}};
    SCOPED(vector_deinit) arc_vector arcs = {0};
    call_tree_arcs(&breakdown->tree, &arcs);
    VECTOR_EACH (arc, &arcs) {
        vector_push(&callers[arc->callee], *arc);
        vector_push(&callees[arc->caller], *arc);
    }
    SCOPED(vector_deinit) id_vector entries = {0};
    number_entries(&graph, options, &entries);

    vector_push(&graph.table.lines,
                (struct table_line){.figures = {{"index"}, {"total"}, {"self"}, {"children"}, {"samples"}},
                                    .name = "callers, function, callees",
                                    .last = "module",
                                    .style = STYLE_DIM});
    VECTOR_EACH (row, &entries)
        add_entry(&graph, *row);
    text_table_print(&graph.table, terminal);
    if (entries.count < row_count - 1)
        terminal_paragraph(terminal, STYLE_DIM, "", "%s smaller entries are left out; --min-percent 0 shows all.",
                           format_count(row_count - 1 - entries.count).text);

    text_table_deinit(&graph.table);
    for (size_t row = 0; row < row_count; row++) {
        vector_deinit(&callers[row]);
        vector_deinit(&callees[row]);
    }
}
