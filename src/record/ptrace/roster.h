/* The processes and threads that the watcher knows of. Used by the watcher's thread alone. */
#pragma once

#include "record/collector.h"
#include "record/ptrace/hazards.h"
#include "record/ptrace/remote_space.h"
#include "record/ptrace/thread_files.h"

/* Time off the CPU that is not in the profile yet. See waits.c. */
struct wait_record {
    u64 origin;          /* the clock less the thread's own times, when watching began */
    u64 accounted;       /* blocked time since then that has been dealt with */
    u64 waited_for_core; /* how much of the thread's counter is in the profile */
    u64 last_look, last_flush;
    /* The present block. */
    u64 runs;
    struct stored_stack stack;
    u64 pending_ns, pending_looks, pending_since;
    u8 useless_stops;
};

/* See visits.c. */
struct visit_record {
    u32 suspects;    /* a bit for each of its last samples from another core: the kernel may have caught that stop */
    u32 spell, left; /* in samples */
    u64 faults;      /* these two from when it was last considered */
    struct thread_times times;
    bool faults_often;
};

enum hold { HOLD_NONE, HOLD_FOR_CPU, HOLD_FOR_WAIT };

struct watched_thread {
    struct watched_process *process;
    pid_t tid;
    struct thread_files files;
    struct context context; /* in the profile; zero until that knows the thread */
    struct task_name name;
    bool has_ended; /* a main thread stays listed until the others end */
    bool is_zombie, is_gone;
    /* At the last look. */
    struct thread_times times;
    bool is_blocked, was_blocked;
    u64 active_at, busy_at, last_turn;
    int core;
    /* Sampling. */
    bool is_sampled;
    struct thread_times sampled; /* at its last sample */
    u64 due_at, interval, last_sp;
    u64 stalls[2]; /* what its last samples cost it */
    enum hold hold;
    u64 held_since;
    int held_on;          /* the core that it was running on, or -1 */
    u8 refusals;          /* in a row */
    u8 fruitless_samples; /* in a row, during a takeover */
    struct visit_record visits;
    struct wait_record wait;
};

struct watched_process {
    pid_t pid;
    clockid_t clock;
    VECTOR(struct watched_thread *) threads;
    struct remote_space space;
    u64 layout; /* changes with an exec */
    bool is_vetted, has_haskell, takes_turns;
    enum sanitizer sanitizer;
    u64 explained; /* the part of its CPU clock that is in known threads or already booked */
    u64 last_full_look, next_full_look;
    struct context context;
};

/* A zeroed roster is empty. */
struct roster {
    VECTOR(struct watched_process *) processes;
    struct map by_pid, by_tid;
};

/* NULL if the process is gone. */
struct watched_process *roster_add_process(struct roster *roster, pid_t pid);
struct watched_thread *roster_add_thread(struct roster *roster, struct watched_process *process, pid_t tid);
/* These move the last one into the place of the removed. */
void roster_remove_thread(struct roster *roster, struct watched_process *process, size_t index);
void roster_remove_process(struct roster *roster, size_t index);
void roster_deinit(struct roster *roster);

static inline struct watched_process *roster_process(const struct roster *roster, pid_t pid)
{
    return map_get_pointer(&roster->by_pid, (u64)pid);
}

static inline struct watched_thread *roster_thread(const struct roster *roster, pid_t tid)
{
    return map_get_pointer(&roster->by_tid, (u64)tid);
}
