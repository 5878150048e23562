/* A profile's samples. There may be hundreds of millions, so they are kept in blocks of packed columns: about
 * 8 bytes each instead of 40. A zeroed store is empty. */
#pragma once

#include "base/arena.h"
#include "base/vector.h"
#include "model/rows.h"
#include "model/schema.h"

/* A block is gone through once for each column, so it must fit the fastest cache. */
enum { SAMPLES_PER_BLOCK = 512 };

struct sample_store {
    VECTOR(struct sample_block) blocks;
    struct arena bytes;
    VECTOR(struct sample) open; /* the newest, not yet packed */
    u64 count;
};

void sample_store_add(struct sample_store *store, const struct sample *samples, size_t count);
void sample_store_deinit(struct sample_store *store);

/* Reads a store in order, a block at a time. Set `store`, zero the rest, and call sample_reader_next. */
struct sample_reader {
    const struct sample_store *store;
    size_t next_block, count;
    struct sample items[SAMPLES_PER_BLOCK];
};

/* Fills `items` and `count`; false at the end. */
bool sample_reader_next(struct sample_reader *reader);

/* `break` leaves only the current block. */
#define EACH_SAMPLE(each, samples)                                                                                     \
    for (struct sample_reader reader_ = {.store = (samples)}; sample_reader_next(&reader_);)                           \
        for (struct sample *each = reader_.items; (each) != reader_.items + reader_.count; (each)++)

_Static_assert(sizeof(struct event) == sizeof(struct sample) &&
                   offsetof(struct event, context) == offsetof(struct sample, context),
               "a store packs both alike");

#define EACH_EVENT(each, events)                                                                                       \
    for (struct sample_reader reader_ = {.store = (events)}; sample_reader_next(&reader_);)                            \
        for (struct event *each = (struct event *)reader_.items;                                                       \
             (each) != (struct event *)reader_.items + reader_.count; (each)++)
