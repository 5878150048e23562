#include "format/importer.h"
#include "base/text.h"
#include "format/text_lines.h"

void note_early_end(struct builder *builder, const struct input *input, const char *fault)
{
    builder_note(builder, NOTE_WARNING, "%s is %s at byte %" PRIu64 "; only what lies before is shown.", input->name,
                 fault, input->offset);
}

u32 add_imported_metric(struct builder *builder, const char *name, const char *unit, enum metric_kind kind, u32 flags)
{
    return builder_append(
        builder, TABLE_METRICS,
        &(struct metric){builder_text(builder, name), builder_text(builder, unit), kind, METRIC_HAS_STACKS | flags});
}

u32 add_distinct_metric(struct builder *builder, const char *name, const char *unit, enum metric_kind kind, u32 flags)
{
    u32 id = builder_text(builder, name);
    bool is_taken = false;
    EACH_ROW (metric, &builder->profile->metrics)
        is_taken |= metric->name == id;
    SCOPED_FREE char *numbered = format_text("%s#%zu", name, builder->profile->metrics.count);
    return add_imported_metric(builder, is_taken || !id ? numbered : name, unit, kind, flags);
}

struct context imported_context(struct builder *builder, const char *process, u32 pid, const char *thread, u32 tid)
{
    struct context context = {0};
    if (process)
        context.process = builder_intern(
            builder, TABLE_ENTITIES,
            &(struct entity){.kind = ENTITY_PROCESS, .name = builder_text(builder, process), .number = pid});
    if (thread)
        context.thread = builder_intern(builder, TABLE_ENTITIES,
                                        &(struct entity){.kind = ENTITY_THREAD,
                                                         .name = builder_text(builder, thread),
                                                         .parent = context.process,
                                                         .number = tid});
    return context;
}

enum function_kind imported_function_kind(const char *name)
{
    return *name != '['                        ? FUNCTION_NAMED
           : text_equals(name, CUT_NAME)       ? FUNCTION_CUT
           : text_equals(name, UNSAMPLED_NAME) ? FUNCTION_UNSAMPLED
                                               : FUNCTION_NAMED;
}

bool head_lines_fit(struct cursor head, size_t count, bool (*fits)(char *line))
{
    SCOPED_FREE char *text = copy_text_part((const char *)head.at, head.left);
    if (memchr(head.at, '\0', MIN(head.left, KIB)))
        return false;
    char *rest = text + (text_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
    for (char *line; count && (line = strsep(&rest, "\r\n"));) {
        line += strspn(line, " \t");
        for (size_t length = strlen(line); length && strchr(" \t", line[length - 1]);)
            line[--length] = '\0';
        if (!*line || *line == '#')
            continue;
        if (fits(line))
            return true;
        count--;
    }
    return false;
}
