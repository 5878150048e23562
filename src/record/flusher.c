#include "record/flusher.h"

#include "base/os.h"

static const u64 INTERVAL_NS = 500 * NS_PER_MS;

static void flush(struct flusher *flusher)
{
    pthread_mutex_lock(&flusher->collector->lock);
    spent_writer_take(&flusher->writer, &flusher->collector->builder);
    pthread_mutex_unlock(&flusher->collector->lock);

    SCOPED_BUFFER(bytes);
    spent_writer_emit(&flusher->writer, &bytes);
    /* Later chunks depend on the one that failed, so nothing more can be written. */
    if (!flusher->failure)
        flusher->failure = output_append(flusher->output, bytes.bytes, bytes.size);
    flusher->has_failed = flusher->failure != NULL;
}

static void *run_flusher(void *argument)
{
    struct flusher *flusher = argument;
    for (;; flush(flusher)) {
        struct timespec deadline = timespec_of(monotonic_ns() + INTERVAL_NS);
        if (sem_clockwait(&flusher->stop, CLOCK_MONOTONIC, &deadline) == 0)
            return NULL;
    }
}

struct error *flusher_start(struct flusher *flusher, struct collector *collector, struct output *output)
{
    *flusher = (struct flusher){.collector = collector, .output = output};
    sem_init(&flusher->stop, 0, 0);
    /* From here on the file opens, whenever the recorder is killed. */
    flush(flusher);
    TRY(thread_start("spent-file", run_flusher, flusher, &flusher->thread));
    flusher->is_running = true;
    return NULL;
}

struct error *flusher_finish(struct flusher *flusher)
{
    if (!flusher->is_running)
        return NULL;
    sem_post(&flusher->stop);
    pthread_join(flusher->thread, NULL);
    flusher->is_running = false;
    flush(flusher);
    spent_writer_deinit(&flusher->writer);
    return TAKE(flusher->failure);
}
