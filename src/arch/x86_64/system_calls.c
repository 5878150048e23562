#include "arch/system_calls.h"

enum { SYSCALL_SIZE = 2, FRAME_SIZE = sizeof(((struct continuation_frame *)0)->words) };

void registers_from_thread(const struct thread_registers *thread, struct registers *registers)
{
    const struct user_regs_struct *raw = &thread->raw;
    *registers = (struct registers){
        {raw->rax, raw->rdx, raw->rcx, raw->rbx, raw->rsi, raw->rdi, raw->rbp, raw->rsp, raw->r8, raw->r9, raw->r10,
         raw->r11, raw->r12, raw->r13, raw->r14, raw->r15, raw->rip},
        (1 << ARCH_REGISTER_COUNT) - 1,
    };
}

bool arch_system_call(const struct thread_registers *thread, struct system_call *call)
{
    const struct user_regs_struct *raw = &thread->raw;
    *call = (struct system_call){
        (long)raw->orig_rax, {raw->rdi, raw->rsi, raw->rdx, raw->r10, raw->r8, raw->r9}, (i64)raw->rax};
    return call->number >= 0;
}

void arch_set_result(struct thread_registers *thread, i64 result)
{
    thread->raw.rax = (u64)result;
}

/* The frame holds the original rdi, rsi, rdx and rip, and never changes. What was done before this call is how far
 * rdi has grown (the buffer of getrandom) plus how far rdx has shrunk (the length of the others). */
/* clang-format off */
const u8 arch_continuation_code[ARCH_CONTINUATION_SIZE] = {
    0x0f, 0x05,                                     /* syscall */
    0x48, 0x85, 0xc0, 0x79, 0x02, 0x31, 0xc0,       /* rax = max(rax, 0) */
    0x48, 0x01, 0xf8, 0x48, 0x29, 0xd0,             /* rax += rdi - rdx */
    0x5f, 0x5e, 0x5a,                               /* pop rdi, rsi, rdx */
    0x48, 0x29, 0xf8, 0x48, 0x01, 0xd0,             /* rax -= rdi - rdx */
    0x59,                                           /* pop rcx, which a system call clobbers anyway */
    0x48, 0x8d, 0xa4, 0x24, ARCH_RED_ZONE, 0, 0, 0, /* lea rsp, [rsp + the red zone] */
    0x3e, 0xff, 0xe1,                               /* notrack jmp rcx */
};
/* clang-format on */

bool arch_continue_transfer(struct thread_registers *thread, u64 code, int buffer_argument,
                            struct continuation_frame *frame)
{
    struct user_regs_struct *raw = &thread->raw;
    bool needs_frame = raw->rip != code + SYSCALL_SIZE;
    if (needs_frame) {
        raw->rsp -= ARCH_RED_ZONE + FRAME_SIZE;
        *frame = (struct continuation_frame){raw->rsp, {raw->rdi, raw->rsi, raw->rdx, raw->rip}};
    }
    *(buffer_argument ? &raw->rsi : &raw->rdi) += raw->rax;
    *(buffer_argument ? &raw->rdx : &raw->rsi) -= raw->rax;
    raw->rax = raw->orig_rax;
    raw->orig_rax = (u64)-1;
    raw->rip = code;
    return needs_frame;
}

bool arch_is_continuing(const struct registers *registers, u64 code, u64 *pc_slot, u64 *sp)
{
    *pc_slot = registers->value[X86_RSP] + FRAME_SIZE - sizeof(u64);
    *sp = registers->value[X86_RSP] + FRAME_SIZE + ARCH_RED_ZONE;
    return registers->value[X86_RIP] - code <= SYSCALL_SIZE;
}
