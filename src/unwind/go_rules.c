#include "unwind/go_rules.h"

#include <string.h>

#include "base/text.h"

enum { LARGEST_CALLER_FRAME = 4096 };

/* From mcall and morestack on, the thread works for the scheduler, and the goroutine may already be elsewhere. */
static const char *const roots[] = {
    "runtime.goexit", "runtime.mstart", "runtime.rt0_go", "runtime.mcall", "runtime.morestack", "runtime.clone", NULL};
static const char *const injected[] = {"runtime.asyncPreempt", "runtime.sigpanic", "runtime.sigpanic0", NULL};
static const char *const switching[] = {"runtime.systemstack",
                                        "runtime.asmcgocall",
                                        "runtime.cgocallback",
                                        "runtime.nanotime1",
                                        "runtime.walltime",
                                        "runtime.walltime1",
                                        NULL};

const struct unwind_rule *go_rule(const struct go_table *table, const struct go_function *function, u64 address,
                                  struct simple_rule *storage)
{
    if (text_starts_with(function->name, "runtime.sigreturn"))
        return rule_for_signal_return(storage);
    i32 size = go_frame_size(table, function, address);
    /* A frame of any size has the frame pointer next to the return address. */
    rule_from_proof((struct frame_proof){FRAME_BY_STACK, size, size ? size - ARCH_WORD_SIZE : -1}, storage);
    if (text_is_one_of(function->name, roots) || (function->is_outermost && !strstr(function->name, "sigtramp")))
        storage->rule.kind = RULE_ROOT;
    storage->rule.is_injected = text_is_one_of(function->name, injected);
    storage->rule.switches_stack = storage->rule.kind != RULE_ROOT &&
                                   (function->writes_stack_pointer || text_is_one_of(function->name, switching));
    return &storage->rule;
}

/* Older runtimes switch stacks without a frame of their own, so the frame pointer is their caller's. The return address
 * is the word below it that follows a call of this function, and whose frame size leads back to the frame pointer. */
static i32 find_return_slot(const struct go_table *table, u64 callee, u64 bias, const struct frame_position *position)
{
    u64 word;
    struct go_function caller;
    for (i32 size = ARCH_WORD_SIZE; size <= LARGEST_CALLER_FRAME; size += ARCH_WORD_SIZE) {
        if (!stack_memory_read(position->memory, position->registers->value[ARCH_FRAME_POINTER] - (u64)size, &word))
            break;
        if (go_table_find(table, word - bias - 1, &caller) && go_frame_size(table, &caller, word - bias - 1) == size &&
            go_table_has_call(table, word - bias, callee))
            return -size;
    }
    return 0;
}

const struct unwind_rule *go_find_caller(const struct go_table *table, u64 address,
                                         const struct frame_position *position, struct simple_rule *storage)
{
    struct go_function function;
    if (!go_table_find(table, address, &function))
        return NULL;
    rule_from_proof((struct frame_proof){FRAME_BY_POINTER}, storage);
    u64 frame = position->registers->value[ARCH_FRAME_POINTER], word;
    bool is_reachable = stack_memory_read(position->memory, frame, &word);
    i32 slot = find_return_slot(table, function.start, position->address - address, position);
    bool has_own_frame = is_reachable && stack_memory_read(position->memory, frame + ARCH_WORD_SIZE, &word) &&
                         go_table_has_call(table, word - (position->address - address), function.start);
    if (slot && !has_own_frame) {
        rule_from_proof((struct frame_proof){FRAME_BY_STACK, slot, -1}, storage);
        storage->rule.frame_address.base = ARCH_FRAME_POINTER;
    }
    storage->rule.switches_stack = true;
    return &storage->rule;
}
