/* perf counters that count and do not sample. */
#pragma once

#include <sys/types.h>

#include "model/event_names.h"
#include "model/measurement.h"

/* perf stat's own default set, and the cache. */
void tallies_default_events(event_choices *events);

/* A zeroed one is empty. */
struct tallies {
    VECTOR(struct counter_reading) readings;
    VECTOR(struct open_tally {
        int descriptor;
        size_t reading;
    }) open;
    const event_choices *events; /* borrowed, also by the readings */
};

/* They follow the threads and children that these threads start. What cannot be opened says why in its reading. */
MUST_USE struct error *tallies_open(struct tallies *tallies, const event_choices *events, const id_vector *threads,
                                    bool from_exec);
/* Adds the counters to a measurement whose other figures are in, and makes up for denied ones from those. */
void tallies_read(const struct tallies *tallies, struct measurement *measurement);
void tallies_deinit(struct tallies *tallies);
