#include <string.h>

#include "base/text.h"
#include "render/runtime_report.h"

static void write_group(const struct fact_set *facts, struct json *json, const char *key, const char *group,
                        const char *const *names)
{
    bool has_begun = false;
    for (size_t number = 0; number < MOST_FACT_GROUPS; number++) {
        if (!fact_set_find(facts, "%s%zu.%s", group, number, names[0])) {
            if (number > 1)
                break;
            continue;
        }
        if (!has_begun)
            json_begin_array(json, key);
        has_begun = true;
        json_begin_object(json, NULL);
        json_number(json, "number", number);
        for (const char *const *name = names; *name; name++) {
            const u64 *value = fact_set_find(facts, "%s%zu.%s", group, number, *name);
            if (value)
                json_number(json, *name, *value);
        }
        json_end_object(json);
    }
    if (has_begun)
        json_end_array(json);
}

static void write_object(const struct fact_set *facts, struct json *json, const char *key, bool of_tasks)
{
    bool has_begun = false;
    VECTOR_EACH (fact, &facts->facts) {
        if (of_tasks ? !text_starts_with(fact->name, FACT_TASKS) : fact_is_known(fact->name))
            continue;
        if (!has_begun)
            json_begin_object(json, key);
        has_begun = true;
        json_number(json, fact->name + (of_tasks ? strlen(FACT_TASKS) : 0), fact->value);
    }
    if (has_begun)
        json_end_object(json);
}

void write_runtime_json(const struct fact_set *facts, struct json *json)
{
    if (!facts->runtime && !facts->facts.count)
        return;
    json_begin_object(json, "runtime");
    json_known_text(json, "name", facts->runtime);
    VECTOR_EACH (fact, &facts->facts) {
        if (text_equals(fact->name, FACT_WORK_BALANCE)) {
            if (fact_or_zero(facts, FACT_PARALLEL_COLLECTIONS))
                json_decimal(json, "work_balance", (double)fact->value / 1e6);
        } else if (fact_is_known(fact->name) && !strchr(fact->name, '.')) {
            json_number(json, text_equals(fact->name, FACT_CAPABILITIES) ? "capability_count" : fact->name,
                        fact->value);
        }
    }
    if (fact_or_zero(facts, FACT_WALL) && fact_set_find(facts, FACT_MUTATOR))
        json_decimal(json, "productivity", share_of(fact_or_zero(facts, FACT_MUTATOR), fact_or_zero(facts, FACT_WALL)));
    write_object(facts, json, "sparks", true);
    write_object(facts, json, "counters", false);
    write_group(
        facts, json, "generations", FACT_GENERATION,
        (const char *[]){FACT_COLLECTIONS, FACT_PARALLEL_COLLECTIONS, FACT_GC, FACT_GC_CPU, FACT_LONGEST_PAUSE, NULL});
    write_group(facts, json, "capabilities", FACT_CAPABILITY, (const char *[]){FACT_RUNNING, FACT_GC, NULL});
    json_end_object(json);
}
