#include "model/samples.h"

/* Each column is stored as differences from its least value, in as few whole bytes as the largest needs. */
struct sample_block {
    u64 least[MOST_COLUMNS];
    u8 width[MOST_COLUMNS];
    u8 *bytes;
};

static const struct column *const columns = table_schemas[TABLE_SAMPLES].columns;

static void measure_column(const struct sample *samples, size_t index, struct sample_block *block)
{
    const struct column column = columns[index];
    u64 least = UINT64_MAX, most = 0;
    for (size_t i = 0; i < SAMPLES_PER_BLOCK; i++) {
        u64 value = column_get(&column, &samples[i]);
        least = MIN(least, value);
        most = MAX(most, value);
    }
    block->least[index] = least;
    block->width[index] = most == least ? 0 : (u8)(8 - __builtin_clzll(most - least) / 8);
}

static struct sample_block pack(const struct sample *samples, struct arena *bytes)
{
    struct sample_block block = {0};
    size_t size = sizeof(u64); /* values are moved as whole words, so the last one needs room after it */
    for (size_t c = 0; columns[c].name; c++) {
        measure_column(samples, c, &block);
        size += (size_t)block.width[c] * SAMPLES_PER_BLOCK;
    }
    u8 *at = block.bytes = arena_allocate(bytes, size);
    memset(at + size - sizeof(u64), 0, sizeof(u64));
    for (size_t c = 0; columns[c].name; c++) {
        const struct column column = columns[c];
        const u64 least = block.least[c], width = block.width[c];
        for (size_t i = 0; width && i < SAMPLES_PER_BLOCK; i++, at += width) {
            u64 difference = column_get(&column, &samples[i]) - least;
            memcpy(at, &difference, sizeof difference);
        }
    }
    return block;
}

static void unpack(const struct sample_block *block, struct sample *samples)
{
    const u8 *at = block->bytes;
    for (size_t c = 0; columns[c].name; c++) {
        const struct column column = columns[c];
        const u64 least = block->least[c], width = block->width[c];
        const u64 mask = width ? UINT64_MAX >> (64 - 8 * width) : 0;
        for (size_t i = 0; i < SAMPLES_PER_BLOCK; i++, at += width) {
            u64 word;
            memcpy(&word, at, sizeof word);
            column_set(&column, &samples[i], least + (word & mask));
        }
    }
}

void sample_store_add(struct sample_store *store, const struct sample *samples, size_t count)
{
    store->count += count;
    while (count) {
        size_t fitting = MIN(count, SAMPLES_PER_BLOCK - store->open.count);
        vector_reserve(&store->open, fitting);
        memcpy(store->open.items + store->open.count, samples, fitting * sizeof *samples);
        store->open.count += fitting;
        samples += fitting;
        count -= fitting;
        if (store->open.count == SAMPLES_PER_BLOCK) {
            vector_push(&store->blocks, pack(store->open.items, &store->bytes));
            store->open.count = 0;
        }
    }
}

void sample_store_deinit(struct sample_store *store)
{
    arena_deinit(&store->bytes);
    vector_deinit(&store->blocks);
    vector_deinit(&store->open);
    store->count = 0;
}

bool sample_reader_next(struct sample_reader *reader)
{
    const struct sample_store *store = reader->store;
    size_t block = reader->next_block++;
    if (block < store->blocks.count) {
        unpack(&store->blocks.items[block], reader->items);
        reader->count = SAMPLES_PER_BLOCK;
        return true;
    }
    reader->count = block == store->blocks.count ? store->open.count : 0;
    if (reader->count)
        memcpy(reader->items, store->open.items, reader->count * sizeof *reader->items);
    return reader->count > 0;
}
