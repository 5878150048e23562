/* libspent: tells the profiler spent what a program is working for. See docs/libspent.md.
 *
 * Link with -lspent. Unless the program was started by spent, nothing here does anything, and with -DSPENT_DISABLE it
 * is all compiled away. Any thread may call any function. None of them fails, takes a lock or changes errno.
 *
 * SPDX-License-Identifier: MIT OR Apache-2.0 */
#ifndef SPENT_H
#define SPENT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Plain values: copy them, store them and pass them between threads. Only a fiber has to be destroyed. */
typedef uint64_t spent_name;
typedef uint64_t spent_context; /* a stack of cost centres; 0 is the empty one */
typedef uint64_t spent_fiber;

#define SPENT_NO_FIBER ((spent_fiber)0)
#define SPENT_NO_CAPABILITY UINT32_MAX

/* Names that spent understands. They feed `spent report --runtime` and the findings. */
#define SPENT_GC_PAUSE "gc.pause"               /* a span in which the program is stopped */
#define SPENT_ALLOCATED_BYTES "allocated_bytes" /* counters */
#define SPENT_COPIED_BYTES "copied_bytes"
#define SPENT_LIVE_BYTES "live_bytes" /* gauges */
#define SPENT_HEAP_BYTES "heap_bytes"
#define SPENT_TASKS_OFFERED "tasks.total"         /* counters of tasks that might run in parallel, and their fates: */
#define SPENT_TASKS_CONVERTED "tasks.converted"   /* a worker ran it */
#define SPENT_TASKS_FIZZLED "tasks.fizzled"       /* whoever needed it got there first */
#define SPENT_TASKS_DUD "tasks.dud"               /* it was done before it was offered */
#define SPENT_TASKS_COLLECTED "tasks.collected"   /* nobody needed it */
#define SPENT_TASKS_OVERFLOWED "tasks.overflowed" /* the queue was full */

enum spent_category { SPENT_INTERPRETER = 2, SPENT_RUNTIME = 3, SPENT_GC = 4 };

/* For SPENT_SCOPE alone. */
struct spent_site {
    const char *text;
    spent_name name;
};

#ifdef SPENT_DISABLE
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#define SPENT_API static inline __attribute__((always_inline, unused))
#define SPENT_OR(nothing)                                                                                              \
    {                                                                                                                  \
        nothing;                                                                                                       \
    }
#else
#define SPENT_API __attribute__((visibility("default")))
#define SPENT_OR(nothing) ;
#endif

/* clang-format off */

/* --- Cost centres --- */

/* A name for later use. The text is copied, and equal texts give equal names. */
SPENT_API spent_name spent_intern(const char *text) SPENT_OR(return 0)
/* Pushes a cost centre, and counts an entry. Returns what to give to spent_scope_leave. If the centre is on the stack
 * already, the stack is folded back to it. */
SPENT_API spent_context spent_scope_enter(spent_name name) SPENT_OR(return 0)
/* Goes back to that stack, so it also leaves any inner scopes that a longjmp passed over. */
SPENT_API void spent_scope_leave(spent_context outer) SPENT_OR(return)

/* --- Deferred work --- */

/* The current stack. */
SPENT_API spent_context spent_capture(void) SPENT_OR(return 0)
/* Charges what follows to that stack, and returns the one that it replaces. It counts no entry. */
SPENT_API spent_context spent_adopt(spent_context context) SPENT_OR(return 0)

/* --- Fibers --- */

/* A fiber starts with an empty stack. Those of one name are reported together. */
SPENT_API spent_fiber spent_fiber_create(const char *name) SPENT_OR(return 1)
/* It may be the calling thread's current fiber, but no other thread's. */
SPENT_API void spent_fiber_destroy(spent_fiber fiber) SPENT_OR(return)
/* This thread now runs that fiber, or with SPENT_NO_FIBER its own code. Each keeps its own stack. Switch away from a
 * fiber before another thread can switch to it. */
SPENT_API void spent_fiber_switch(spent_fiber fiber) SPENT_OR(return)
/* This thread now is the runtime's worker of that number, below 4,095; or with SPENT_NO_CAPABILITY none. */
SPENT_API void spent_capability_set(uint32_t number) SPENT_OR(return)

/* --- A runtime's own account --- */

/* Nanoseconds on the samples' clock, CLOCK_MONOTONIC; 0 without a recorder. */
SPENT_API uint64_t spent_now(void) SPENT_OR(return 0)
/* Something lasted from `start` until now. */
SPENT_API void spent_span(spent_name name, uint64_t start) SPENT_OR(return)
/* Something happened now. */
SPENT_API void spent_mark(spent_name name) SPENT_OR(return)
/* Adds to a total. It is as cheap as a scope. */
SPENT_API void spent_counter_add(spent_name name, uint64_t amount) SPENT_OR(return)
/* A level, such as the size of the heap, is now this. */
SPENT_API void spent_gauge_set(spent_name name, uint64_t value) SPENT_OR(return)

/* --- Generated code --- */

/* Call these before the code runs at its new place. `tier` is a word such as "baseline", or NULL. If spent has fallen
 * behind they wait for it, once, for up to a second. */
SPENT_API void spent_code_load(const void *start, size_t size, const char *name, const char *tier) SPENT_OR(return)
SPENT_API void spent_code_move(const void *from, const void *to) SPENT_OR(return)
SPENT_API void spent_code_unload(const void *start) SPENT_OR(return)
/* Puts one of the runtime's own functions, with the helpers that it calls, in a category. */
SPENT_API void spent_function_category(void (*function)(void), enum spent_category category) SPENT_OR(return)

/* --- One block of code --- */

/* With `spent --paused`, all threads and processes are recorded only from a start to the next stop. */
SPENT_API void spent_start(void) SPENT_OR(return)
SPENT_API void spent_stop(void) SPENT_OR(return)

/* clang-format on */

/* SPENT_SCOPE("name"); is a cost centre from here to the end of the block. A name that is no literal is looked up each
 * time. */
#ifdef SPENT_DISABLE
#pragma GCC diagnostic pop
#define SPENT_SCOPE(name) ((void)sizeof(name))
        enum {
            spent_is_recording = 0
        };
#else
#define SPENT_SCOPE(name) SPENT_SCOPE_NUMBERED(name, __COUNTER__)
#define SPENT_SCOPE_NUMBERED(name, number) SPENT_SCOPE_AT(name, number)
#define SPENT_SCOPE_AT(name, number)                                                                                   \
    static struct spent_site spent_site_##number;                                                                      \
    __attribute__((cleanup(spent_scope_end), unused)) const spent_context spent_outer_##number =                       \
        spent_is_recording ? spent_scope_enter_at(__builtin_constant_p(name) ? &spent_site_##number : NULL, name) : 0

    /* Set before main, if spent is there. Use it to skip work that only the profile needs. */
    SPENT_API extern int spent_is_recording;
SPENT_API spent_context spent_scope_enter_at(struct spent_site *site, const char *text);

static inline __attribute__((always_inline, unused)) void spent_scope_end(const spent_context *outer)
{
    if (spent_is_recording)
        spent_scope_leave(*outer);
}
#endif

#undef SPENT_API
#undef SPENT_OR

#ifdef __cplusplus
}
#endif
#endif
