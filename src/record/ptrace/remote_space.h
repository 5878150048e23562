/* A process's executable memory as /proc shows it. Nothing announces a change, so each stack is checked against the
 * memory map of its own moment. */
#pragma once

#include "record/ptrace/remote_memory.h"
#include "record/stack_walker.h"

struct remote_space {
    struct address_space space;
    pid_t pid;
    int maps;           /* for asking about single addresses */
    u64 restless_until; /* its map changed of late, so a later look could miss a change and its undoing */
};

/* What one thread needs in order to unwind others. */
struct remote_unwinder {
    struct image_catalog *catalog;
    struct stack_walker walker;
    struct remote_memory memory;
    bool must_confirm; /* the last stack was not checked yet */
};

void remote_space_init(struct remote_space *space, pid_t pid);
/* Empties it, as after exec. */
void remote_space_reset(struct remote_space *space);
/* `tid` is any live thread of the process. */
bool remote_space_refresh(struct remote_space *space, struct image_catalog *catalog, pid_t tid, u64 time);
/* Where the continuation of arch/system_calls.h goes: the unused end of the vDSO's last page. 0 without a vDSO. */
u64 remote_space_spare_code(const struct remote_space *space);

void remote_unwinder_init(struct remote_unwinder *unwinder, struct image_catalog *catalog);
void remote_unwinder_deinit(struct remote_unwinder *unwinder);
/* Does the slow first half of an unwinding at `sp`, with cold caches, before the thread is stopped and has to wait. */
void remote_unwind_rehearse(struct remote_unwinder *unwinder, const struct remote_space *space, pid_t tid, u64 sp);
/* Leaves the stack of a thread that stands still in `unwinder->walker.stack`. */
void remote_unwind(struct remote_unwinder *unwinder, struct remote_space *space, pid_t tid, struct registers registers,
                   u64 time);
/* Call it next, when the thread may run again. False if the stack must be thrown away. */
bool remote_unwind_confirm(struct remote_unwinder *unwinder, struct remote_space *space, pid_t tid, u64 time);
