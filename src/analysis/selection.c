#include "analysis/selection.h"

#include <regex.h>

#include "base/pattern.h"
#include "base/text.h"

void selection_deinit(struct selection *selection)
{
    vector_deinit(&selection->pids);
    vector_deinit(&selection->tids);
    for (size_t i = 0; i < PATTERN_COUNT; i++)
        vector_deinit(&selection->patterns[i]);
}

void selected_deinit(struct selected *selected)
{
    free(selected->metrics);
    free(selected->nodes);
    free(selected->centres);
    free(selected->contexts);
    free(selected->categories);
    free(selected->keeps_context);
    free(selected->keeps_node);
    free(selected->keeps_centre);
    *selected = (struct selected){0};
}

static struct error *find_metric(const struct profile *profile, const char *name, u32 *id)
{
    SCOPED_BUFFER(names);
    EACH_ROW (metric, &profile->metrics) {
        const char *own_name = profile_text(profile, metric->name);
        if (name ? text_equals(own_name, name) : metric->flags & METRIC_IS_DEFAULT) {
            *id = ROW_ID(metric, &profile->metrics);
            return NULL;
        }
        buffer_printf(&names, "%s%s", names.size ? ", " : "", own_name);
    }
    *id = 1;
    if (profile->metrics.count == 1)
        return error_failure("the profile has no metrics");
    if (!name)
        return NULL;
    return error_advise(error_failure("the profile has no metric '%s'", name), "It has: %s", buffer_text(&names));
}

struct alternative {
    const char *pattern;
    regex_t regex;
    bool is_regex;
};

/* Compiled patterns that remember their answer for each string. */
struct matcher {
    const struct profile *profile;
    struct alternative *alternatives;
    size_t count;
    enum { UNTRIED, MATCHES, DIFFERS } __attribute__((packed)) * answers; /* NULL without a pattern */
};

struct filter {
    struct matcher matchers[PATTERN_COUNT];
};

static bool has_text(const struct profile *profile, const char *text)
{
    EACH_ROW (string, &profile->strings)
        if (text_equals(string->text, text))
            return true;
    return false;
}

/* A name that was pasted from a report means itself, though it may have + or ( in it and be no pattern at all. */
static struct error *matcher_init(struct matcher *matcher, const struct profile *profile, const pattern_list *patterns)
{
    *matcher = (struct matcher){profile, NEW_ARRAY(struct alternative, patterns->count)};
    VECTOR_EACH (pattern, patterns) {
        struct alternative *alternative = &matcher->alternatives[matcher->count++];
        alternative->pattern = *pattern;
        struct error *error = compile_pattern(*pattern, &alternative->regex);
        alternative->is_regex = !error;
        if (error && !has_text(profile, *pattern))
            return error;
        error_destroy(error);
    }
    matcher->answers = patterns->count ? allocate_zeroed(profile->strings.count, sizeof *matcher->answers) : NULL;
    return NULL;
}

static bool matches(struct matcher *matcher, u32 string)
{
    if (matcher->answers[string] == UNTRIED) {
        const char *text = profile_text(matcher->profile, string);
        bool is_match = false;
        for (size_t i = 0; i < matcher->count && !is_match; i++) {
            const struct alternative *each = &matcher->alternatives[i];
            is_match = text_equals(text, each->pattern) || (each->is_regex && !regexec(&each->regex, text, 0, NULL, 0));
        }
        matcher->answers[string] = is_match ? MATCHES : DIFFERS;
    }
    return matcher->answers[string] == MATCHES;
}

static void filter_deinit(struct filter *filter)
{
    for (struct matcher *matcher = filter->matchers; matcher != filter->matchers + PATTERN_COUNT; matcher++) {
        for (size_t i = 0; i < matcher->count; i++)
            if (matcher->alternatives[i].is_regex)
                regfree(&matcher->alternatives[i].regex);
        free(matcher->alternatives);
        free(matcher->answers);
    }
}

/* For each node, whether a function in its stack matches. All are `otherwise` where there is no pattern. */
static bool *matching_stacks(struct matcher *matcher, bool otherwise)
{
    const struct profile *profile = matcher->profile;
    bool *stacks = NEW_ARRAY(bool, profile->nodes.count);
    if (!matcher->answers)
        return memset(stacks, otherwise, profile->nodes.count);
    SCOPED_FREE bool *frames = NEW_ARRAY(bool, profile->frames.count);
    EACH_ROW (frame, &profile->frames)
        frames[ROW_ID(frame, &profile->frames)] =
            frames[frame->caller] || matches(matcher, profile->functions.items[frame->function].name);
    EACH_ROW (node, &profile->nodes)
        stacks[ROW_ID(node, &profile->nodes)] =
            stacks[node->parent] || frames[profile->locations.items[node->location].frame];
    return stacks;
}

static bool keeps_entity(struct matcher *matcher, const id_vector *numbers, u32 id)
{
    const struct entity *entity = &matcher->profile->entities.items[id];
    bool is_listed = !numbers->count;
    VECTOR_EACH (number, numbers)
        is_listed |= id && *number == entity->number;
    return is_listed && (!matcher->answers || (id && matches(matcher, entity->name)));
}

static bool keeps_labels(struct matcher *matcher, const char *key, u32 id)
{
    const struct profile *profile = matcher->profile;
    for (; matcher->answers && id; id = profile->labels.items[id].previous)
        if (text_equals(profile_text(profile, profile->labels.items[id].key), key) &&
            matches(matcher, profile->labels.items[id].value))
            return true;
    return !matcher->answers;
}

static struct error *filter_init(struct filter *filter, const struct selection *selection, struct selected *selected)
{
    const struct profile *profile = selected->profile;
    struct matcher *matchers = filter->matchers;
    for (size_t i = 0; i < PATTERN_COUNT; i++)
        TRY(matcher_init(&matchers[i], profile, &selection->patterns[i]));
    selected->keeps_centre = matching_stacks(&matchers[PATTERN_CENTRE], true);
    selected->keeps_node = matching_stacks(&matchers[PATTERN_FOCUS], true);
    SCOPED_FREE bool *ignored = matching_stacks(&matchers[PATTERN_IGNORE], false);
    for (size_t id = 0; id < profile->nodes.count; id++)
        selected->keeps_node[id] &= !ignored[id];

    selected->keeps_context = NEW_ARRAY(bool, profile->contexts.count);
    VECTOR_EACH (context, &profile->contexts)
        selected->keeps_context[ROW_ID(context, &profile->contexts)] =
            keeps_entity(&matchers[PATTERN_PROCESS], &selection->pids, context->process) &&
            keeps_entity(&matchers[PATTERN_THREAD], &selection->tids, context->thread) &&
            keeps_entity(&matchers[PATTERN_FIBER], &(id_vector){0}, context->fiber) &&
            keeps_labels(&matchers[PATTERN_LABEL], selection->label_key, context->labels);
    return NULL;
}

static void sum_samples(struct selected *selected)
{
    EACH_SAMPLE (sample, &selected->profile->samples) {
        struct weight weight = {sample->value, sample->count};
        weight_add(&selected->metrics[sample->metric], weight);
        if (sample->metric != selected->metric || !selected_keeps(selected, sample))
            continue;
        weight_add(&selected->nodes[sample->node], weight);
        weight_add(&selected->centres[sample->centre], weight);
        weight_add(&selected->contexts[sample->context], weight);
        weight_add(&selected->total, weight);
    }
}

struct error *require_stacks(const struct metric *metric, const char *who_needs)
{
    if (metric->flags & METRIC_HAS_STACKS)
        return NULL;
    return error_advise(error_failure("%s whole stacks, and this profile has only single calls", who_needs),
                        "See those with: spent report --graph");
}

struct error *select_samples(const struct profile *profile, const struct selection *selection,
                             struct selected *selected)
{
    *selected = (struct selected){.profile = profile};
    TRY(find_metric(profile, selection->metric, &selected->metric));
    if (selection->has_time_range && !(profile->metrics.items[selected->metric].flags & METRIC_HAS_TIMES))
        return error_advise(error_failure("this profile does not say when its samples were taken"),
                            "Leave out --time.");
    if (selection->patterns[PATTERN_FOCUS].count || selection->patterns[PATTERN_IGNORE].count)
        TRY(require_stacks(&profile->metrics.items[selected->metric], "--focus and --ignore need"));
    SCOPED(filter_deinit) struct filter filter = {0};
    TRY(filter_init(&filter, selection, selected));
    selected->from = selection->from;
    selected->until = selection->has_time_range ? selection->until : UINT64_MAX;
    selected->categories = categorise_stacks(profile);

    selected->metrics = NEW_ARRAY(struct weight, profile->metrics.count);
    selected->nodes = NEW_ARRAY(struct weight, profile->nodes.count);
    selected->centres = NEW_ARRAY(struct weight, profile->nodes.count);
    selected->contexts = NEW_ARRAY(struct weight, profile->contexts.count);
    sum_samples(selected);
    selected->is_everything = !memcmp(&selected->total, &selected->metrics[selected->metric], sizeof selected->total);
    EACH_ROW (loss, &profile->losses)
        selected->lost_samples += loss->time >= selected->from && loss->time < selected->until ? loss->samples : 0;
    return NULL;
}

void selected_apply(const struct selected *selected, struct profile *profile)
{
    struct sample_store samples = {0}, events = {0};
    EACH_SAMPLE (sample, &profile->samples)
        if (selected_keeps(selected, sample))
            sample_store_add(&samples, sample, 1);
    EACH_EVENT (event, &profile->events)
        if (selected_keeps_event(selected, event))
            sample_store_add(&events, (struct sample *)event, 1);
    /* Counts of calls are of the whole run, and would not go with a part of its time. */
    if (!selected->is_everything)
        profile->arcs.count = profile->uncounted.count = profile->facts.count = 1;
    EACH_ROW (run, &profile->runs)
        run->flags |= selected->is_everything ? 0 : RUN_WAS_PAUSED;
    sample_store_deinit(&profile->samples);
    sample_store_deinit(&profile->events);
    profile->samples = samples;
    profile->events = events;
    EACH_ROW (metric, &profile->metrics)
        metric->flags = (metric->flags & ~(u32)METRIC_IS_DEFAULT) |
                        (ROW_ID(metric, &profile->metrics) == selected->metric ? METRIC_IS_DEFAULT : 0);
}
