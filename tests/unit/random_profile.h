/* Valid profiles with something in every table and column. */
#pragma once

#include "model/builder.h"
#include "unit.h"

struct built {
    struct profile profile;
    struct builder builder;
};

static inline void built_init(struct built *built)
{
    profile_init(&built->profile);
    builder_init(&built->builder, &built->profile);
}

static inline void built_deinit(struct built *built)
{
    builder_deinit(&built->builder);
    profile_deinit(&built->profile);
}

#define BUILT(name)                                                                                                    \
    SCOPED(built_deinit) struct built name;                                                                            \
    built_init(&(name))

static inline void fill_row(const struct profile *profile, enum table table, u64 *seed, void *row)
{
    EACH_COLUMN (column, &table_schemas[table]) {
        u64 limit = column->limit ?: UINT64_C(1) << next_random(seed, column->size == sizeof(u64) ? 45 : 32);
        if (column->refers_to)
            limit = profile_table(profile, column->refers_to)->count;
        column_set(column, row, column->required + next_random(seed, limit - column->required));
    }
}

static inline void add_random_rows(struct builder *builder, u64 *seed, size_t rows, size_t samples)
{
    u64 row[LARGEST_ROW / sizeof(u64)];
    for (size_t i = 0; i < rows; i++) {
        SCOPED_FREE char *text = format_text("name%" PRIu64, next_random(seed, 1000000));
        builder_text(builder, text);
    }
    EACH_ROW_TABLE (table) {
        for (size_t i = 0; i < rows; i++) {
            fill_row(builder->profile, table, seed, row);
            if (table == TABLE_LOCATIONS)
                ((struct location *)row)->frame = 1 + (u32)next_random(seed, builder->profile->frames.count - 1);
            if (table == TABLE_RUNS)
                ((struct run *)row)->flags |= RUN_COMPLETE;
            builder_append(builder, table, row);
        }
    }
    for (size_t i = 0; i < samples; i++) {
        fill_row(builder->profile, TABLE_SAMPLES, seed, row);
        builder_sample(builder, (struct sample *)row);
    }
}

static inline u64 hash_of_samples(const struct profile *profile)
{
    u64 hash = 0;
    EACH_SAMPLE (sample, &profile->samples)
        hash = hash_number(hash + hash_bytes(sample, sizeof *sample));
    return hash;
}
