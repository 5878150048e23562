#include "render/data_report.h"
#include "render/terminal.h"

static char *frame_text(const struct breakdown *breakdown, const struct row *row)
{
    struct buffer text = {0};
    buffer_add_printable(&text, *row->name ? row->name : UNKNOWN_NAME);
    for (char *at = buffer_text(&text); (at = strchr(at, ';'));)
        *at = ':';
    if (row->category == CATEGORY_KERNEL && breakdown->key != KEY_CATEGORY)
        buffer_add_text(&text, "_[k]");
    return buffer_take_text(&text);
}

void write_folded(const struct breakdown *breakdown, FILE *file)
{
    SCOPED(text_vector_deinit) text_vector frames = {0};
    VECTOR_EACH (row, &breakdown->rows)
        vector_push(&frames, frame_text(breakdown, row));
    SCOPED_FREE size_t *lengths = NEW_ARRAY(size_t, breakdown->tree.nodes.count);
    SCOPED_BUFFER(stack);
    EACH_ROW (node, &breakdown->tree.nodes) {
        stack.size = lengths[node->parent];
        if (node->parent)
            buffer_add_char(&stack, ';');
        buffer_add_text(&stack, frames.items[node->row]);
        lengths[ROW_ID(node, &breakdown->tree.nodes)] = stack.size;
        if (node->self.value)
            fprintf(file, "%s %" PRIu64 "\n", buffer_text(&stack), node->self.value);
    }
}
