/* The memory that the recorder shares with a target, which may write anything there at any time. */
#include <unistd.h>

#include "base/os.h"
#include "fuzz.h"
#include "record/calls/session.h"
#include "record/library/session.h"
#include "wire/calls.h"

enum { SLOTS = 2, PROCESS = INT32_MAX, LOOK = 0xff };

static void check_and_destroy(struct collector *collector, u64 choice)
{
    require_success(profile_validate(&collector->profile));
    builder_name_remaining_locations(&collector->builder);
    exercise_profile(&collector->profile, choice);
    collector_destroy(collector);
}

/* The starts of the tables, where the entries that are in use lie. */
static u32 *place_in(struct library_memory *memory, u8 table, u8 word)
{
    void *const tables[] = {memory,
                            memory->names,
                            memory->text,
                            memory->nodes,
                            memory->records,
                            &memory->slots[0],
                            &memory->slots[0].events,
                            &memory->slots[1]};
    return (u32 *)tables[table % COUNT_OF(tables)] + word;
}

static void look_at_library(struct library_session *session, struct member *member, struct task *task, u64 time)
{
    struct collector *collector = session->collector;
    session_take_switches(session);
    session_take_events(session);
    session_take_counters(session, time);
    session_take_entries(session);
    struct stored_stack stack = collector_marker_stack(collector, MARKER_UNKNOWN);
    stack.purpose = member_purpose_at(member, task, time);
    collector_add(collector, (struct observation){time, 1, collector->cpu_metric, task_context(task)}, stack, 1);
    session_free_slots(session);
}

/* The input is a series of writes (table, word, value), between which the recorder looks. */
void fuzz_library_memory(const struct fuzz_target *target, struct cursor input)
{
    (void)target;
    u64 choice = hash_bytes(input.at, input.left);
    struct collector *collector = collector_create();
    collector->pauses.starts_paused = cursor_u8(&input) & 1;
    struct ledger ledger;
    ledger_init(&ledger, collector);
    ledger.known_until = 100;
    SCOPED_DESCRIPTOR int descriptor = -1;
    struct library_session *session = library_session_create(&ledger, 1, SLOTS, &descriptor);
    struct member *member = vector_push(&session->members, NEW(struct member));
    *member = (struct member){session, PROCESS, PROCESS};
    struct task *task = task_table_add(&ledger.table, PROCESS, PROCESS, NULL, 0);
    session->memory->slot_count = session->memory->claim_count = 1;
    session->memory->slots->use = SLOT_LIVE;
    session->memory->slots->pid = session->memory->slots->tid = PROCESS;
    while (input.left) {
        u8 table = cursor_u8(&input), word = cursor_u8(&input);
        if (table == LOOK)
            look_at_library(session, member, task, word);
        else
            *place_in(session->memory, table, word) = cursor_u32(&input);
        /* Going through all records takes long, so few inputs may. */
        session->memory->record_count %= choice % 256 ? 4096 : UINT64_MAX;
    }
    look_at_library(session, member, task, 0);
    session_note_losses(session);
    library_session_destroy(session);
    ledger_deinit(&ledger);
    check_and_destroy(collector, choice);
}

/* Small numbers stand for real probes, which chance would seldom find. */
static struct calls_record take_record(struct cursor *input, const struct loaded_object *object)
{
    struct calls_record record = {object->bias + cursor_u16(input), cursor_u16(input)};
    if (record.probe < object->plan->probes.count)
        record.probe = object->plan->probes.items[record.probe].offset;
    record.probe += object->trampolines;
    record.count = cursor_u64(input);
    record.layout = cursor_u8(input);
    return record;
}

/* The input is a series of writes (place, record), between which the recorder looks. */
void fuzz_calls_memory(const struct fuzz_target *target, struct cursor input)
{
    (void)target;
    u64 choice = hash_bytes(input.at, input.left);
    struct collector *collector = collector_create();
    struct image image = {MODULE_FILE, SAMPLE_PROGRAM, .binary = binary_open(SAMPLE_PROGRAM)};
    struct call_plan *plan = call_plan_create(&collector->images, &image, true);
    struct loaded_object object = {plan, 0x100000, 0x200000};
    struct session *session = session_create(getpid());
    session->capacity = LOOK + 1;
    session_add_object(session, 0, object, &(bool){0});
    SCOPED(tally_deinit) struct tally tally = {0};
    while (input.left) {
        u8 place = cursor_u8(&input);
        struct calls_record record = take_record(&input, &object);
        /* The first word of all says how many are in use. */
        if (!place)
            record.caller = record.count;
        if (pwrite(session->descriptor, &record, sizeof record, (off_t)(place * sizeof record)) < 0)
            abort();
        if (place == LOOK || !input.left) {
            session_harvest(session, &tally);
            tally_publish(&tally, collector);
        }
    }
    session_destroy(session);
    check_and_destroy(collector, choice);
    call_plan_destroy(plan);
    map_deinit(&image.locations);
    binary_destroy(image.binary);
}
