/* The thread that moves what was collected into the file, twice a second. A slow disk holds up nothing else. */
#pragma once

#include <semaphore.h>
#include <stdatomic.h>

#include "format/spent_writer.h"
#include "record/collector.h"
#include "record/output.h"

struct flusher {
    struct collector *collector;
    struct output *output;
    struct spent_writer writer;
    pthread_t thread;
    bool is_running;
    sem_t stop;
    struct error *failure; /* after which samples are dropped */
    atomic_bool has_failed;
};

MUST_USE struct error *flusher_start(struct flusher *flusher, struct collector *collector, struct output *output);
/* Writes the rest, and returns the first failure. */
MUST_USE struct error *flusher_finish(struct flusher *flusher);
