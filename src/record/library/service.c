#include "record/library/service.h"

#include <sys/resource.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/os.h"
#include "base/text.h"
#include "record/library/session.h"
#include "record/switchboard.h"

enum { FEW_SLOTS = 256, TICKS_PER_LOOK = 5 };
static const u64 BUSY_TICK_NS = 10 * NS_PER_MS, IDLE_TICK_NS = 3600 * NS_PER_S;
/* Counts reach the file ever more rarely, since all that have grown are written each time. */
static const u64 FIRST_INTERVAL_NS = NS_PER_S / 2, LONGEST_INTERVAL_NS = 30 * NS_PER_S;
/* Under a limit on its address space the library must not be what makes a program fail. */
static const u64 ROOM_FOR_FEW = 1024 * MIB, ROOM_FOR_ALL = 16384 * MIB;

struct library_service {
    struct switchboard switchboard;
    struct ledger *ledger;
    struct collector *collector;
    const struct engine *engine;
    VECTOR(struct library_session *) sessions;
    struct map members; /* by pid: the latest */
    u32 session_count;
    u64 ticks, interval, next_publication;
};

static struct library_session *begin_session(struct library_service *service, pid_t pid, int *descriptor)
{
    struct rlimit limit = {RLIM_INFINITY};
    prlimit(pid, RLIMIT_AS, NULL, &limit);
    struct library_session *session =
        limit.rlim_cur < ROOM_FOR_FEW
            ? NULL
            : library_session_create(service->ledger, ++service->session_count,
                                     limit.rlim_cur < ROOM_FOR_ALL ? FEW_SLOTS : LIBRARY_SLOTS, descriptor);
    if (session)
        vector_push(&service->sessions, session);
    else
        builder_note(&service->collector->builder, NOTE_WARNING,
                     "%s runs without libspent, for want of address space. Check ulimit -v and ulimit -f.",
                     proc_name(pid).text);
    return session;
}

static struct library_session *find_session(const struct library_service *service, u64 number)
{
    VECTOR_EACH (session, &service->sessions)
        if ((*session)->number == number)
            return *session;
    return NULL;
}

/* A ring holds the stacks of other processes, and the kernel's addresses. */
static enum library_joining choose_joining(struct library_service *service, const struct inquiry *inquiry,
                                           const struct library_request *request)
{
    const struct engine *engine = service->engine;
    if (!engine->is_late)
        return JOIN_LIVE;
    bool is_equal = inquiry->uid == geteuid() &&
                    !(proc_field(getpid(), "status", "CapEff", 16) & ~proc_field(inquiry->pid, "status", "CapEff", 16));
    if (is_equal && request->can_watch_rings && engine->rings.count && engine->rings.count < WIRE_MOST_DESCRIPTORS)
        return JOIN_BY_RINGS;
    builder_note(&service->collector->builder, NOTE_METHOD,
                 "Samples were joined with cost centres by the clock, which is right to 33 us and makes scopes dearer. "
                 "--engine ptrace is exact.");
    return JOIN_BY_CLOCK;
}

static void answer(struct switchboard *switchboard, const struct inquiry *inquiry)
{
    struct library_service *service = (struct library_service *)switchboard;
    const struct library_request *request = (const struct library_request *)inquiry->request;
    struct proc_status status = {0};
    proc_read_status(inquiry->pid, &status);
    SCOPED_LOCK(&service->collector->lock);
    library_service_poll(service);
    SCOPED_DESCRIPTOR int memory = -1;
    struct library_session *session = request->header.kind ? find_session(service, request->header.kind)
                                                           : begin_session(service, inquiry->pid, &memory);
    struct library_reply reply = {0};
    int descriptors[WIRE_MOST_DESCRIPTORS] = {memory};
    size_t count = session && memory >= 0;
    if (session) {
        struct member *member = vector_push(&session->members, NEW(struct member));
        *member = (struct member){
            session,        inquiry->pid,  (pid_t)request->pid,
            monotonic_ns(), status.layout, .earlier = map_get_pointer(&service->members, (u64)inquiry->pid)};
        map_put_pointer(&service->members, (u64)inquiry->pid, member);
        reply = (struct library_reply){session->number, choose_joining(service, inquiry, request), session->slot_count,
                                       service->engine->ring_size};
        for (size_t i = 0; reply.joining == JOIN_BY_RINGS && i < service->engine->rings.count; i++)
            descriptors[count++] = service->engine->rings.items[i];
        switchboard->tick_ns = BUSY_TICK_NS;
    }
    inquiry_reply(inquiry, &reply, sizeof reply, descriptors, count);
}

static void forget_member(struct library_service *service, const struct member *member)
{
    struct member *first = map_get_pointer(&service->members, (u64)member->pid), **link = &first;
    while (*link != member)
        link = &(*link)->earlier;
    *link = member->earlier;
    if (first)
        map_put_pointer(&service->members, (u64)member->pid, first);
    else
        map_remove(&service->members, (u64)member->pid);
}

static void end_session(struct library_service *service, size_t index)
{
    struct library_session *session = service->sessions.items[index];
    session_take_switches(session);
    session_take_events(session);
    session_take_counters(session, monotonic_ns());
    session_take_entries(session);
    session_note_losses(session);
    VECTOR_EACH (member, &session->members)
        forget_member(service, *member);
    library_session_destroy(session);
    vector_swap_remove(&service->sessions, index);
}

/* A child that was forked just before its parent ended has yet to call. */
static void drop_past_members(struct library_service *service, struct library_session *session, u64 now)
{
    size_t kept = 0;
    VECTOR_EACH (each, &session->members) {
        struct member *member = *each;
        struct proc_status status;
        if (!member->gone_at && (!proc_read_status(member->pid, &status) || proc_has_ended(&status) ||
                                 (status.layout && status.layout != member->layout)))
            member->gone_at = now;
        if (!member->gone_at || member->gone_at + NS_PER_S / 4 >= service->ledger->known_until) {
            session->members.items[kept++] = member;
            continue;
        }
        forget_member(service, member);
        member_destroy(member);
    }
    session->members.count = kept;
}

static void tick(struct switchboard *switchboard)
{
    struct library_service *service = (struct library_service *)switchboard;
    SCOPED_LOCK(&service->collector->lock);
    u64 now = monotonic_ns();
    bool looks = ++service->ticks % TICKS_PER_LOOK == 0, publishes = now >= service->next_publication;
    for (size_t i = service->sessions.count; i--;) {
        struct library_session *session = service->sessions.items[i];
        session_take_switches(session);
        session_take_events(session);
        session_free_slots(session);
        if (looks)
            session_take_counters(session, now);
        if (publishes)
            session_take_entries(session);
        if (looks)
            drop_past_members(service, session, now);
        if (!session->members.count)
            end_session(service, i);
    }
    if (publishes) {
        service->next_publication = now + service->interval;
        service->interval = MIN(2 * service->interval, LONGEST_INTERVAL_NS);
    }
    switchboard->tick_ns = service->sessions.count ? BUSY_TICK_NS : IDLE_TICK_NS;
}

struct library_service *library_service_create(struct launch *launch)
{
    struct library_service *service = NEW(struct library_service);
    switchboard_init(&service->switchboard);
    launch_set_variable(launch, LIBRARY_VARIABLE, "%s", (const char *)&service->switchboard.address);
    vector_push(&launch->changes, copy_text("spent set " LIBRARY_VARIABLE ", for libspent."));
    return service;
}

struct error *library_service_start(struct library_service *service, struct ledger *ledger, const struct engine *engine)
{
    service->ledger = ledger;
    service->collector = ledger->table.collector;
    service->engine = engine;
    service->interval = FIRST_INTERVAL_NS;
    service->switchboard.answer = answer;
    service->switchboard.tick = tick;
    service->switchboard.tick_ns = IDLE_TICK_NS;
    SCOPED_LOCK(&service->collector->lock);
    service->collector->library = service;
    return switchboard_start(&service->switchboard, "spent-library");
}

void library_service_stop(struct library_service *service)
{
    if (service)
        switchboard_stop(&service->switchboard);
}

void library_service_finish(struct library_service *service)
{
    if (!service || !service->collector)
        return;
    SCOPED_LOCK(&service->collector->lock);
    while (service->sessions.count)
        end_session(service, 0);
}

void library_service_destroy(struct library_service *service)
{
    if (!service)
        return;
    library_service_finish(service);
    vector_deinit(&service->sessions);
    map_deinit(&service->members);
    free(service);
}

void library_service_poll(struct library_service *service)
{
    for (size_t i = 0; service && i < service->sessions.count; i++) {
        struct library_session *session = service->sessions.items[i];
        session_take_switches(session);
        if (PEEK(session->memory->code_event_count) != session->code_events_seen)
            session_take_events(session);
    }
}

struct purpose library_service_purpose(struct library_service *service, const struct task *task, u64 time)
{
    struct member *member = service && task ? map_get_pointer(&service->members, (u64)task->process->pid) : NULL;
    while (member && time && member->since > time)
        member = member->earlier;
    if (!member)
        return (struct purpose){0};
    /* It may have gone on to another program since it called. */
    const struct collector *collector = service->collector;
    bool is_current =
        task->process->layout
            ? task->process->layout == member->layout
            : member->since >= collector->origin + collector->profile.entities.items[task->process->entity].start;
    return is_current ? member_purpose_at(member, task, time) : (struct purpose){0};
}
