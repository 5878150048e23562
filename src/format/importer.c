#include "format/importer.h"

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
