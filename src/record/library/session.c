#include "record/library/session.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/os.h"

static size_t size_of(size_t slot_count)
{
    return sizeof(struct library_memory) + slot_count * sizeof(struct library_slot);
}

/* Sealed, so that the target cannot make a read of it fault. Only what is used takes memory. */
struct library_session *library_session_create(struct ledger *ledger, u32 number, size_t slot_count, int *descriptor)
{
    *descriptor = memfd_create("spent-library", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (*descriptor < 0 || ftruncate(*descriptor, (off_t)size_of(slot_count)) ||
        fcntl(*descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
        return NULL;
    struct library_memory *memory =
        mmap(NULL, size_of(slot_count), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, *descriptor, 0);
    if (memory == MAP_FAILED)
        return NULL;
    struct library_session *session = NEW(struct library_session);
    *session = (struct library_session){ledger, ledger->table.collector, number, memory, slot_count};
    memory->obeys_switches = session->collector->pauses.starts_paused;
    memory->is_counting = pauses_is_on(&session->collector->pauses, monotonic_ns());
    return session;
}

void member_destroy(struct member *member)
{
    map_deinit(&member->entities);
    map_deinit(&member->inner_tids);
    free(member);
}

void library_session_destroy(struct library_session *session)
{
    munmap(session->memory, size_of(session->slot_count));
    VECTOR_EACH (member, &session->members)
        member_destroy(*member);
    struct map *maps[] = {&session->texts, &session->locations, &session->nodes,
                          &session->slots, &session->fibers,    &session->facts};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_deinit(maps[i]);
    vector_deinit(&session->members);
    vector_deinit(&session->records);
    vector_deinit(&session->counter_records);
    free(session);
}

size_t session_used_slots(const struct library_session *session)
{
    u64 count = PEEK(session->memory->slot_count);
    return MIN(count, session->slot_count);
}

struct member *session_member(const struct library_session *session, u32 inner_pid)
{
    for (size_t i = session->members.count; i--;)
        if ((u32)session->members.items[i]->inner_pid == inner_pid)
            return session->members.items[i];
    return NULL;
}
