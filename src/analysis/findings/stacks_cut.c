#include "analysis/findings/finders.h"
#include "base/text.h"

static const double WORTH_A_NOTE = 0.02, WORTH_A_PROBLEM = 0.2;
enum { LEAST_SAMPLES = 3 };

/* The outermost function of most of the cut stacks. */
static const struct row *main_stopping_place(const struct breakdown *functions)
{
    const struct tree_node *nodes = functions->tree.nodes.items;
    EACH_CHILD (root, &functions->tree, 0)
        if (functions->rows.items[nodes[root].row].kind == FUNCTION_CUT && nodes[root].end > root + 1)
            return &functions->rows.items[nodes[root + 1].row];
    return NULL;
}

struct explanation {
    const char *cause, *advice;
};

static struct explanation explain(enum reason reason)
{
    switch (reason) {
    case REASON_NO_RULE:
        return (struct explanation){", which has no unwind table",
                                    "Build it without -fno-asynchronous-unwind-tables, give assembly code .cfi "
                                    "directives, or install its debug file."};
    case REASON_OUT_OF_REACH:
        return (struct explanation){", beyond which the stack could not be copied",
                                    "Deep recursion, a large frame or a signal stack does this. The ptrace engine "
                                    "reaches further: record with --engine ptrace."};
    case REASON_TOO_DEEP:
        return (struct explanation){", at the limit of depth",
                                    "Self times are right. Totals of the outer functions are too low."};
    default:
        return (struct explanation){"", "Self times are right. Totals of the outer functions are too low."};
    }
}

void find_cut_stacks(struct overview *overview)
{
    struct weight cut = overview->quality.cut;
    u64 total = overview->selected.total.value;
    const struct row *place = main_stopping_place(&overview->functions);
    if (!place || cut.samples < LEAST_SAMPLES || share_of(cut.value, total) < WORTH_A_NOTE)
        return;
    struct explanation explanation = explain(quality_main_reason(&overview->quality, REASON_NO_RULE, REASON_TOO_DEEP));
    const char *module = profile_module_name(overview->profile, place->module);
    bool needs_module = *module && !text_starts_with(place->name, module);
    overview_add_finding(
        overview,
        (struct finding){
            "stacks-cut",
            share_of(cut.value, total) >= WORTH_A_PROBLEM ? SEVERITY_PROBLEM : SEVERITY_NOTE,
            format_text(
                "%s of the %s has stacks that are [cut], so its callers are unknown. The commonest end is %s%s%s%s.",
                format_percent(cut.value, total).text, overview_subject(overview), place->name,
                needs_module ? " in " : "", needs_module ? module : "", explanation.cause),
            copy_text(explanation.advice),
        });
}
