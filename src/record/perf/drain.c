#include "record/perf/drain.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>

#include "arch/arch.h"
#include "base/os.h"

/* Past this the rings are left to fill, and the kernel counts what is lost. */
static const size_t MOST_QUEUED = 128 * MIB;
/* New files must be opened soon after they are mapped, and the kernel wakes nobody for that. */
static const u64 LONGEST_SLEEP_NS = 10 * NS_PER_MS;
static const u64 IDLE_NEWS_NS = 100 * NS_PER_MS;

/* The header, then id, pid and tid, time and period. */
enum { CALL_CHAIN_OFFSET = sizeof(struct perf_event_header) + 4 * sizeof(u64) };

struct ring_view {
    const u8 *data;
    size_t size;
};

/* Records are aligned, so a word never wraps. */
static u64 word_at(struct ring_view ring, u64 position)
{
    return *(const u64 *)(ring.data + (position & (ring.size - 1)));
}

static size_t used_size_of_sample(struct ring_view ring, u64 start, size_t size)
{
    u64 at = start + CALL_CHAIN_OFFSET;
    at += sizeof(u64) * (1 + word_at(ring, at));
    at += sizeof(u64) * (1 + (word_at(ring, at) == PERF_SAMPLE_REGS_ABI_NONE ? 0 : ARCH_REGISTER_COUNT));
    u64 used = word_at(ring, at) ? word_at(ring, start + size - sizeof(u64)) : 0;
    return MIN(size, at + sizeof(u64) + (used & ~UINT64_C(7)) - start);
}

static void empty_ring(const struct ring *source, size_t ring_size, struct buffer *records)
{
    struct ring_view ring = {source->data, ring_size};
    u64 head = __atomic_load_n(&source->header->data_head, __ATOMIC_ACQUIRE);
    for (u64 tail = source->header->data_tail; tail < head;) {
        size_t start = tail & (ring_size - 1);
        struct perf_event_header header = *(const struct perf_event_header *)(ring.data + start);
        if (header.size < sizeof header)
            break;
        size_t size = header.type == PERF_RECORD_SAMPLE ? used_size_of_sample(ring, tail, header.size) : header.size;
        size_t before_wrap = MIN(size, ring_size - start);
        buffer_add(records, ring.data + start, before_wrap);
        buffer_add(records, ring.data, size - before_wrap);
        ((struct perf_event_header *)(records->bytes + records->size - size))->size = (u16)size;
        tail += header.size;
    }
    __atomic_store_n(&source->header->data_tail, head, __ATOMIC_RELEASE);
}

static void run_round(struct drain *drain, bool is_last)
{
    SCOPED_LOCK(&drain->lock);
    while (drain->records.size > MOST_QUEUED)
        pthread_cond_wait(&drain->changed, &drain->lock);
    u64 now = monotonic_ns();
    VECTOR_EACH (ring, &drain->counters->rings)
        empty_ring(ring, drain->counters->ring_size, &drain->records);
    if (!is_last && !drain->records.size && now - drain->horizon < IDLE_NEWS_NS)
        return;
    drain->horizon = now;
    drain->has_news = true;
    drain->has_ended = is_last;
    pthread_cond_broadcast(&drain->changed);
}

static void *run_drain(void *argument)
{
    struct drain *drain = argument;
    thread_prefer_low_latency();
    SCOPED(vector_deinit) VECTOR(struct pollfd) watched = {0};
    vector_push(&watched, (struct pollfd){drain->stop_event, POLLIN, 0});
    VECTOR_EACH (ring, &drain->counters->rings)
        vector_push(&watched, (struct pollfd){ring->descriptor, POLLIN, 0});
    struct timespec sleep =
        timespec_of(MAX(MIN(counter_set_ring_ns(drain->counters) / 4, LONGEST_SLEEP_NS), NS_PER_MS));

    while (!watched.items[0].revents) {
        ppoll(watched.items, watched.count, &sleep, NULL);
        /* A counter whose threads are all gone would wake us for ever, though others may still use its ring. */
        VECTOR_EACH (one, &watched)
            if (one->revents & POLLHUP)
                one->fd = -1;
        run_round(drain, watched.items[0].revents);
    }
    return NULL;
}

struct error *drain_start(struct drain *drain, const struct counter_set *counters)
{
    *drain = (struct drain){
        .counters = counters,
        .stop_event = eventfd(0, EFD_CLOEXEC),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
    };
    if (drain->stop_event < 0)
        return error_from_errno(errno, "cannot create an event");
    struct error *error = thread_start("spent-drain", run_drain, drain, &drain->thread);
    if (error)
        close_descriptor(&drain->stop_event);
    return error;
}

void drain_stop(struct drain *drain)
{
    eventfd_write(drain->stop_event, 1);
}

void drain_deinit(struct drain *drain)
{
    pthread_join(drain->thread, NULL);
    close_descriptor(&drain->stop_event);
    buffer_deinit(&drain->records);
}

bool drain_take(struct drain *drain, struct buffer *records, u64 *horizon)
{
    SCOPED_LOCK(&drain->lock);
    while (!drain->has_news)
        pthread_cond_wait(&drain->changed, &drain->lock);
    struct buffer filled = drain->records;
    drain->records = *records;
    *records = filled;
    *horizon = drain->horizon;
    drain->has_news = false;
    if (filled.size > MOST_QUEUED)
        pthread_cond_broadcast(&drain->changed);
    return !drain->has_ended;
}
