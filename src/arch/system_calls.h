/* The system call that a thread stopped by ptrace is returning from, and ways to undo what the stop did to it. */
#pragma once

#include <sys/user.h>

#include "arch/arch.h"

/* What PTRACE_GETREGSET gives for NT_PRSTATUS. */
struct thread_registers {
    struct user_regs_struct raw;
};

struct system_call {
    long number; /* as in <sys/syscall.h> */
    u64 arguments[6];
    i64 result;
};

void registers_from_thread(const struct thread_registers *thread, struct registers *registers);
/* False if the thread is not in a system call. */
bool arch_system_call(const struct thread_registers *thread, struct system_call *call);
void arch_set_result(struct thread_registers *thread, i64 result);

/* A transfer that a stop has cut short is finished by a few instructions, placed in the target, that repeat the call
 * for the rest and return the sum. They need no tracer, so the result is right even if the tracer dies. */
enum { ARCH_CONTINUATION_SIZE = 48 };
extern const u8 arch_continuation_code[ARCH_CONTINUATION_SIZE];

/* What the continuation needs on the stack. */
struct continuation_frame {
    u64 address;
    u64 words[4];
};

/* Makes the thread go on with the transfer in the code at `code`. `buffer_argument` is the index of the buffer, which
 * the length follows. True if `frame` must be written to its memory first. */
bool arch_continue_transfer(struct thread_registers *thread, u64 code, int buffer_argument,
                            struct continuation_frame *frame);
/* For a thread that is in the continuation's system call: where its real pc is kept, and its real sp. */
bool arch_is_continuing(const struct registers *registers, u64 code, u64 *pc_slot, u64 *sp);
