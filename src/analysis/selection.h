/* Chooses samples and sums them.  */
#pragma once

#include "analysis/categories.h"
#include "model/profile.h"

enum pattern {
    PATTERN_THREAD,
    PATTERN_PROCESS,
    PATTERN_FIBER,
    PATTERN_CENTRE,
    PATTERN_LABEL,  /* for the value of the label `label_key` */
    PATTERN_FOCUS,  /* keeps stacks that have a matching function */
    PATTERN_IGNORE, /* drops them */
    PATTERN_COUNT,
};

typedef VECTOR(const char *) pattern_list; /* alternatives */

/* A zeroed selection takes all of the default metric. The texts are borrowed. */
struct selection {
    const char *metric, *label_key;
    bool has_time_range;
    u64 from, until;
    id_vector pids, tids;
    pattern_list patterns[PATTERN_COUNT];
};

void selection_deinit(struct selection *selection);

struct weight {
    u64 value, samples;
};

static inline void weight_add(struct weight *sum, struct weight part)
{
    sum->value += part.value;
    sum->samples += part.samples;
}

static inline bool weight_is_zero(struct weight weight)
{
    return !weight.value && !weight.samples;
}

struct selected {
    const struct profile *profile; /* borrowed */
    u32 metric;
    bool is_everything; /* of that metric */
    struct weight total;
    /* By id. Only `metrics` is from before the selection. */
    struct weight *metrics, *nodes, *centres, *contexts;
    u64 lost_samples;
    struct stack_category *categories; /* by node */
    /* For selected_keeps. */
    u64 from, until;
    bool *keeps_context, *keeps_node, *keeps_centre;
};

/* For analyses that must look at single samples. It does not ask about the metric. */
static inline bool selected_keeps(const struct selected *selected, const struct sample *sample)
{
    return sample->time >= selected->from && sample->time < selected->until &&
           selected->keeps_context[sample->context] && selected->keeps_node[sample->node] &&
           selected->keeps_centre[sample->centre];
}

static inline bool selected_keeps_event(const struct selected *selected, const struct event *event)
{
    return event->time + event->length >= selected->from && event->time < selected->until &&
           selected->keeps_context[event->context];
}

/* The caller deinitialises `selected` whatever the result. */
MUST_USE struct error *select_samples(const struct profile *profile, const struct selection *selection,
                                      struct selected *selected);
void selected_deinit(struct selected *selected);
/* `who_needs` starts the error's sentence: "--tree needs". */
MUST_USE struct error *require_stacks(const struct metric *metric, const char *who_needs);

/* Drops what is not selected from every metric of the selection's own profile, and makes the chosen one the default.
 * The sums in `selected` stay as they were. */
void selected_apply(const struct selected *selected, struct profile *profile);
