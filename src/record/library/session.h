/* One program that uses libspent, with the children that it forks. Private to this folder, and under the collector's
 * lock. */
#pragma once

#include "record/ledger.h"
#include "wire/library.h"

#define PEEK(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)

/* A process of the session. */
struct member {
    struct library_session *session;
    pid_t pid, inner_pid;
    u64 since, layout;
    u64 gone_at;            /* when it was first found to be gone */
    struct member *earlier; /* with this pid */
    struct map entities;    /* fibers and capabilities */
    struct map inner_tids;
};

struct library_session {
    struct ledger *ledger;
    struct collector *collector;
    u32 number;
    struct library_memory *memory;
    size_t slot_count;
    VECTOR(struct member *) members;

    struct map texts, locations, nodes; /* the library's ids -> the profile's */
    u64 claims_seen, code_events_seen, switches_seen;
    struct map slots;  /* by inner pid and tid: index + 1 */
    struct map fibers; /* by name: the first entity, which gets the count */

    VECTOR(struct taken_record {
        u64 count;
        u32 arc;
    }) records;
    id_vector counter_records;
    struct map facts; /* by name */
};

/* NULL on failure. The caller closes the descriptor. */
struct library_session *library_session_create(struct ledger *ledger, u32 number, size_t slot_count, int *descriptor);
void library_session_destroy(struct library_session *session);
void member_destroy(struct member *member);
size_t session_used_slots(const struct library_session *session);
struct member *session_member(const struct library_session *session, u32 inner_pid);

/* dictionary.c: ids in the profile. */
u32 session_text(struct library_session *session, u32 name);
u32 session_centre_location(struct library_session *session, u32 name);
u32 session_node(struct library_session *session, u32 node);
struct purpose member_purpose(struct member *member, u32 process, u64 state);

/* joining.c */
struct purpose member_purpose_at(struct member *member, const struct task *task, u64 time);
/* Frees the slots of threads whose samples have all been joined. */
void session_free_slots(struct library_session *session);

/* news.c */
void session_take_switches(struct library_session *session);
void session_take_events(struct library_session *session);
void session_take_counters(struct library_session *session, u64 now);
void session_take_entries(struct library_session *session);
void session_note_losses(struct library_session *session);
