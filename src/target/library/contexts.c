/* Scopes, contexts and fibers: all that changes the state of a thread. */
#include <errno.h>
#include <stdlib.h>

#include "target/library/library.h"

/* What spent_fiber_create gives where it keeps nothing. */
static const spent_fiber UNKNOWN_FIBER = 1;

static spent_context context_of(const struct thread *thread)
{
    return (uint32_t)thread->state;
}

/* A made-up context may name a stack that does not exist, which the recorder shows as unknown. */
static uint64_t node_of(spent_context context)
{
    return context < LIBRARY_NODES ? context : 0;
}

static inline spent_context enter(spent_name name)
{
    struct thread *thread = own_thread();
    if (!thread)
        return 0;
    spent_context outer = context_of(thread);
    change_node(thread, count_edge(thread, (uint32_t)outer, name, 1));
    return outer;
}

spent_context spent_scope_enter(spent_name name)
{
    return enter(name);
}

/* After inlining, one site may serve several texts. It remembers the first. */
static __attribute__((noinline)) spent_name look_up(struct spent_site *site, const char *text)
{
    spent_name name = spent_intern(text);
    if (site &&
        __atomic_compare_exchange_n(&site->name, &(spent_name){0}, name, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        RELEASE(site->text, text);
    return name;
}

spent_context spent_scope_enter_at(struct spent_site *site, const char *text)
{
    return enter(site && ACQUIRE(site->text) == text ? LOAD(site->name) : look_up(site, text));
}

void spent_scope_leave(spent_context outer)
{
    struct thread *thread = own_thread();
    if (thread)
        change_node(thread, node_of(outer));
}

spent_context spent_capture(void)
{
    return spent_own_thread ? context_of(spent_own_thread) : 0;
}

spent_context spent_adopt(spent_context context)
{
    spent_context replaced = spent_capture();
    spent_scope_leave(context);
    return replaced;
}

spent_fiber spent_fiber_create(const char *name)
{
    int saved = errno;
    struct fiber *fiber = spent_is_recording ? malloc(sizeof *fiber) : NULL;
    errno = saved;
    if (!fiber)
        return UNKNOWN_FIBER;
    *fiber = (struct fiber){(uint32_t)spent_intern(name)};
    ADD(spent_library.memory->names[fiber->name].fibers, 1);
    return (uintptr_t)fiber;
}

void spent_fiber_destroy(spent_fiber fiber)
{
    if (fiber <= UNKNOWN_FIBER)
        return;
    if (spent_own_thread && (uintptr_t)spent_own_thread->fiber == fiber)
        spent_own_thread->fiber = NULL;
    free((void *)(uintptr_t)fiber);
}

void spent_fiber_switch(spent_fiber fiber)
{
    struct thread *thread = own_thread();
    if (!thread)
        return;
    if (thread->fiber)
        thread->fiber->node = (uint32_t)thread->state;
    thread->fiber = fiber <= UNKNOWN_FIBER ? &thread->own : (struct fiber *)(uintptr_t)fiber;
    uint64_t capability = thread->state >> LIBRARY_CAPABILITY_SHIFT;
    change_state(thread, capability << LIBRARY_CAPABILITY_SHIFT | (uint64_t)thread->fiber->name << LIBRARY_FIBER_SHIFT |
                             thread->fiber->node);
}

void spent_capability_set(uint32_t number)
{
    struct thread *thread = own_thread();
    uint64_t field = number < LIBRARY_CAPABILITIES ? number + 1 : 0;
    if (thread)
        change_state(thread, (thread->state & ((UINT64_C(1) << LIBRARY_CAPABILITY_SHIFT) - 1)) |
                                 field << LIBRARY_CAPABILITY_SHIFT);
}
