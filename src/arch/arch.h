/* What the other layers need to know about the processor. Only arch/ names a register. */
#pragma once

#include "base/types.h"

#ifdef __x86_64__
#include "arch/x86_64/registers.h"
#else
#error "spent runs on x86-64 only"
#endif

/* Indexed by DWARF register number. */
struct registers {
    u64 value[ARCH_REGISTER_COUNT];
    u32 known; /* a bit for each */
};

/* The registers to ask perf_event_open for, and how to read what it then gives. */
u64 arch_perf_register_mask(void);
void registers_from_perf(const void *values, struct registers *registers);
/* The same for any mask. `machine` is as uname gives it; false if that is another processor. */
bool registers_from_perf_mask(const char *machine, u64 mask, const void *values, struct registers *registers);

/* Where the kernel keeps a register of the interrupted code, from the stack pointer of a handler that has returned. */
i32 arch_signal_context_slot(unsigned number);

/* What the instructions at an address prove about a frame that has no unwind table. */
enum code_shape {
    SHAPE_UNKNOWN,
    SHAPE_FRAMELESS,     /* the return address is where the call left it */
    SHAPE_AFTER_CLONE,   /* frameless in the parent; the root in the child, whose result register is 0 */
    SHAPE_CONTEXT_START, /* the return address that makecontext plants */
};

enum { ARCH_CODE_BEFORE = 16, ARCH_CODE_AFTER = 16 };

/* `code` has ARCH_CODE_BEFORE bytes before it and ARCH_CODE_AFTER from it on. */
enum code_shape arch_code_shape(const u8 *code);
/* Whether the bytes before `code` can be a call instruction. */
bool arch_follows_call(const u8 *code);
