/* The records are in memory shared with the recorder, so they outlast a crash. Each thread finds its own through a
 * private hash index. That is only a cache: a key that is missing gets a new record. So an index grows by starting
 * afresh, and the kernel empties all of them in a forked child, which then shares no record with its parent. */
#include "target/calls/counters.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "target/kernel.h"

enum { FIRST_SLOTS = 1024, GROWTH = 4, SLOTS_PER_KEY = 8, MOST_THREADS = 1 << 15 };

struct index {
    uint32_t mask; /* 0 when it has been emptied */
    uint32_t keys;
    uint64_t next_record;
    struct calls_record *slots[];
};

/* There is no hook for a thread's end, but libc reuses its control block. The next thread there takes over. */
struct thread {
    uintptr_t control_block;
    uint64_t place; /* of its index: the offset in the arena, in units of 16 bytes, and above that the slot count */
};

static struct {
    struct calls_header *header;
    uint64_t record_count;
    char *arena;
    uint64_t arena_size, arena_used;
    uint32_t layout;
    struct thread threads[MOST_THREADS];
} counters;

static const struct {
    uint64_t header[2], slot;
} empty_index;

__thread const void *own_index = &empty_index;
static __thread struct thread *own_thread;

_Static_assert(offsetof(struct calls_record, caller) == CALLS_RECORD_CALLER &&
                   offsetof(struct calls_record, probe) == CALLS_RECORD_PROBE &&
                   offsetof(struct calls_record, count) == CALLS_RECORD_COUNT &&
                   offsetof(struct index, slots) == CALLS_INDEX_SLOTS,
               "count.S has these offsets");

int counters_open(int descriptor)
{
    long size = KERNEL(lseek, descriptor, 0, SEEK_END);
    long records = KERNEL(mmap, 0, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor);
    KERNEL(close, descriptor);
    if (records < 0)
        return (int)-records;
    long arena = KERNEL(mmap, 0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    long result = arena < 0 ? arena : KERNEL(madvise, arena, size, MADV_WIPEONFORK);
    if (result < 0) {
        KERNEL(munmap, records, size);
        if (arena >= 0)
            KERNEL(munmap, arena, size);
        return (int)-result;
    }
    KERNEL(madvise, records, size, MADV_DONTDUMP);
    KERNEL(madvise, arena, size, MADV_DONTDUMP);
    KERNEL(madvise, arena, size, MADV_NOHUGEPAGE);
    counters.header = (struct calls_header *)records;
    counters.record_count = (uint64_t)size / sizeof(struct calls_record);
    counters.arena = (char *)arena;
    counters.arena_size = (uint64_t)size;
    return 0;
}

void counters_set_layout(uint32_t layout, bool reuses_addresses)
{
    __atomic_store_n(&counters.layout, layout, __ATOMIC_SEQ_CST);
    if (reuses_addresses)
        KERNEL(madvise, counters.arena, counters.arena_size, MADV_DONTNEED);
}

void counters_note_unanswered(void)
{
    __atomic_fetch_add(&counters.header->unanswered, 1, __ATOMIC_RELAXED);
}

struct calls_links counters_links(void)
{
    return (struct calls_links){(uintptr_t)count_call, (uintptr_t)&own_index - (uintptr_t)__builtin_thread_pointer()};
}

static struct thread *find_thread(void)
{
    uintptr_t self = (uintptr_t)__builtin_thread_pointer();
    uint64_t first = self * UINT64_C(0x9e3779b97f4a7c15) >> 40;
    for (uint64_t i = 0; i < MOST_THREADS; i++) {
        struct thread *thread = &counters.threads[(first + i) % MOST_THREADS];
        uintptr_t owner = 0;
        if (__atomic_compare_exchange_n(&thread->control_block, &owner, self, false, __ATOMIC_ACQUIRE,
                                        __ATOMIC_ACQUIRE) ||
            owner == self)
            return thread;
    }
    return NULL;
}

static struct index *index_at(uint64_t place)
{
    return (struct index *)(counters.arena + (uint32_t)place * sizeof(struct index));
}

/* The place of an index with room for one more key, or 0. */
static uint64_t make_room(struct thread *thread)
{
    uint64_t place = __atomic_load_n(&thread->place, __ATOMIC_RELAXED), slots = place >> 32;
    if (place && index_at(place)->keys < slots / SLOTS_PER_KEY)
        return place;
    slots = place ? slots * GROWTH : FIRST_SLOTS;
    uint64_t size = sizeof(struct index) + slots * sizeof(struct calls_record *);
    if (__atomic_load_n(&counters.arena_used, __ATOMIC_RELAXED) + size > counters.arena_size)
        return 0;
    uint64_t offset = __atomic_fetch_add(&counters.arena_used, size, __ATOMIC_RELAXED);
    if (offset + size > counters.arena_size)
        return 0;
    place = slots << 32 | offset / sizeof(struct index);
    __atomic_store_n(&thread->place, place, __ATOMIC_RELAXED);
    return place;
}

/* A signal handler that comes in between finds no block, and takes one of its own. */
static struct calls_record *take_record(struct index *index)
{
    uint64_t number = __atomic_exchange_n(&index->next_record, 0, __ATOMIC_RELAXED);
    if (number % CALLS_RECORDS_PER_BLOCK == 0)
        number = CALLS_RECORDS_PER_BLOCK +
                 __atomic_fetch_add(&counters.header->next_record, CALLS_RECORDS_PER_BLOCK, __ATOMIC_RELAXED);
    if (number >= counters.record_count)
        return NULL;
    __atomic_store_n(&index->next_record, number + 1, __ATOMIC_RELAXED);
    return (struct calls_record *)counters.header + number;
}

void counters_add_new(uint64_t caller, uint64_t probe, uint32_t multiplier)
{
    own_thread = own_thread ?: find_thread();
    uint64_t place = own_thread ? make_room(own_thread) : 0;
    struct index *index = index_at(place);
    uint32_t mask = (uint32_t)(place >> 32) - 1, at = (uint32_t)(caller * multiplier >> CALLS_HASH_SHIFT);
    if (place) {
        index->mask = mask;
        own_index = index;
        /* The thread may just have taken over an index that has the key. */
        for (struct calls_record *known; (known = __atomic_load_n(&index->slots[at & mask], __ATOMIC_RELAXED)); at++) {
            if (known->caller == caller && known->probe == probe) {
                __atomic_fetch_add(&known->count, 1, __ATOMIC_RELAXED);
                return;
            }
        }
    }
    struct calls_record *record = place ? take_record(index) : NULL;
    if (!record) {
        __atomic_fetch_add(&counters.header->lost_calls, 1, __ATOMIC_RELAXED);
        return;
    }
    record->caller = caller;
    record->probe = probe;
    record->count = 1;
    __atomic_store_n(&record->layout, counters.layout, __ATOMIC_RELEASE);
    index->keys++;
    __atomic_store_n(&index->slots[at & mask], record, __ATOMIC_RELEASE);
}
