/* The generated code of all the target's processes: what it is called, and how to unwind through it. Thread-safe. Its
 * lock is taken after the collector's. */
#pragma once

#include <pthread.h>

#include "base/hash.h"
#include "binary/code_table.h"
#include "record/proc.h"
#include "unwind/simple_rule.h"
#include "unwind/walk.h"

struct address_space;
struct collector;
struct jit_process;

struct jit_registry {
    pthread_mutex_t lock;
    struct map by_pid;
    VECTOR(struct jit_process *) all;
    text_vector warnings; /* not yet in the profile */
    u64 started;          /* Unix time */
};

void jit_registry_init(struct jit_registry *registry);
void jit_registry_deinit(struct jit_registry *registry);
bool is_jitdump_path(const char *path);
/* For a mapping of such a file. */
void jit_registry_offer_dump(struct jit_registry *registry, const struct mapped_code *code);
/* For code that libspent tells of. */
void jit_registry_add(struct jit_registry *registry, pid_t pid, struct code_piece piece);
void jit_registry_move(struct jit_registry *registry, pid_t pid, u64 old_address, u64 new_address, u64 time);

/* The caller of these three holds the collector's lock. */
void jit_registry_fork(struct jit_registry *registry, pid_t parent, pid_t child, u64 time);
/* Reads what the process wrote last, and corrects names by it. */
void jit_registry_end(struct collector *collector, pid_t pid, u64 time);
void jit_registry_end_all(struct collector *collector);

/* A frame in generated code. It may be kept until its process ends; after that it has no name. */
struct jit_frame {
    struct jit_process *process; /* NULL in any other frame */
    struct code_piece *piece;    /* NULL if none is known */
    struct interpreted_method *method;
    u64 address;
};

struct jit_question {
    pid_t pid;
    u64 time;
    const struct address_space *space;
    const struct frame_position *position;
    bool is_in_file; /* whose tables have no rule for it */
    bool callee_was_generated;
};

/* For code that no unwind table covers. `frame` stays zero if it is not generated either. The caller holds the
 * registry's lock for as long as it uses the rule. */
const struct unwind_rule *jit_registry_look_up(struct jit_registry *registry, const struct jit_question *question,
                                               struct jit_frame *frame);
/* The caller holds the collector's lock. */
u32 jit_location(struct collector *collector, const struct jit_frame *frame, u64 time, bool is_leaf);
