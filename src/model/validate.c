#include "model/profile.h"

/* JSON readers take integers as signed, and a diff subtracts them. */
static const u64 LARGEST_TOTAL = INT64_MAX;

/* The values that a column may take lie in [column->required, this]. */
static u64 largest_value(const struct profile *profile, const struct column *column)
{
    if (column->refers_to)
        return profile_table(profile, column->refers_to)->count - 1;
    return column->limit ? column->limit - 1 : UINT64_MAX;
}

static struct error *check_rows(const struct profile *profile, enum table table, const void *rows, size_t first_id,
                                size_t count)
{
    const struct table_schema *schema = &table_schemas[table];
    EACH_COLUMN (column, schema) {
        u64 largest = largest_value(profile, column);
        for (size_t i = 0; largest != UINT64_MAX && i < count; i++) {
            u64 value = column_get(column, (const char *)rows + i * schema->row_size);
            /* Referring only backwards rules out cycles. */
            bool looks_ahead = column->refers_to == table && value >= first_id + i;
            if (value > largest || value < column->required || looks_ahead)
                return error_failure("row %zu of its %s has the impossible %s %" PRIu64, first_id + i, schema->name,
                                     column->name, value);
        }
    }
    return NULL;
}

static bool add_within_limit(u64 *total, u64 value)
{
    return !__builtin_add_overflow(*total, value, total) && *total <= LARGEST_TOTAL;
}

static struct error *check_samples(const struct profile *profile)
{
    SCOPED_FREE u64 *values = NEW_ARRAY(u64, profile->metrics.count);
    SCOPED_FREE u64 *counts = NEW_ARRAY(u64, profile->metrics.count);
    struct sample_reader reader = {.store = &profile->samples};
    for (size_t first_id = 1; sample_reader_next(&reader); first_id += reader.count) {
        TRY(check_rows(profile, TABLE_SAMPLES, reader.items, first_id, reader.count));
        for (const struct sample *sample = reader.items; sample != reader.items + reader.count; sample++) {
            if (!add_within_limit(&values[sample->metric], sample->value) ||
                !add_within_limit(&counts[sample->metric], sample->count))
                return error_failure("its values add up to more than 63 bits");
        }
    }
    return NULL;
}

/* Analyses spell out the inlined frames of every location and node, which a small file could multiply without end. */
static struct error *check_inlining(const struct profile *profile)
{
    enum { ALWAYS_ALLOWED = 16 << 20, MOST_ON_AVERAGE = 32 };
    SCOPED_FREE u32 *depths = NEW_ARRAY(u32, profile->frames.count);
    EACH_ROW (frame, &profile->frames)
        depths[ROW_ID(frame, &profile->frames)] = depths[frame->caller] + 1;
    u64 sum = 0;
    EACH_ROW (location, &profile->locations)
        sum += depths[location->frame];
    EACH_ROW (node, &profile->nodes)
        sum += depths[profile->locations.items[node->location].frame];
    return sum > ALWAYS_ALLOWED + MOST_ON_AVERAGE * (profile->locations.count + profile->nodes.count)
               ? error_failure("its stacks have %" PRIu64 " frames, over 32 inlined at each place", sum)
               : NULL;
}

struct error *profile_validate(const struct profile *profile)
{
    EACH_ROW_TABLE (table)
        TRY(check_rows(profile, table, profile_row(profile, table, 1), 1, profile_table(profile, table)->count - 1));
    TRY(check_inlining(profile));
    u64 calls = 0;
    EACH_ROW (arc, &profile->arcs)
        if (!arc->metric && !add_within_limit(&calls, arc->value))
            return error_failure("its calls add up to more than 63 bits");
    for (struct sample_reader reader = {.store = &profile->events}; sample_reader_next(&reader);)
        TRY(check_rows(profile, TABLE_EVENTS, reader.items, (reader.next_block - 1) * SAMPLES_PER_BLOCK + 1,
                       reader.count));
    return check_samples(profile);
}
