/* The counts of all processes, by files and addresses in them. Used by one thread. */
#pragma once

#include "record/calls/plan.h"
#include "record/collector.h"

/* It is hashed as bytes. */
struct edge_key {
    const struct call_plan *caller; /* NULL outside all files */
    u64 return_address;
    const struct call_plan *owner; /* of the probe */
    const struct probe *probe;
    const struct call_plan *definer; /* of an import, or NULL */
};

struct edge {
    struct edge_key key;
    u64 count;
};

/* A zeroed one is empty. */
struct tally {
    VECTOR(struct edge) edges; /* from 1 */
    struct id_index index;
    struct map arcs; /* calling and called location -> the row in the profile */
};

u32 tally_edge(struct tally *tally, const struct edge_key *key);
/* Brings the profile's arcs up to date. It takes the collector's lock. */
void tally_publish(struct tally *tally, struct collector *collector);
void tally_deinit(struct tally *tally);
