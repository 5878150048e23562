/* The routine that every probe calls. It keeps all registers but the flags, and adds with a single instruction, so a
 * signal handler may enter it at any point. counters.c describes the index. */
#include "wire/calls.h"

#define PUSH(register) push register; .cfi_adjust_cfa_offset 8
#define POP(register) pop register; .cfi_adjust_cfa_offset -8
#define PROBE 32(%rsp)
#define CALLER (40 + CALLS_PROBE_SKIP)(%rsp)
#define INDEX_SLOTS 16

    .text
    .globl count_call
    .hidden count_call
    .type count_call, @function
    .p2align 6
count_call:
    .cfi_startproc
    PUSH(%rax)
    PUSH(%rcx)
    PUSH(%rdx)
    PUSH(%rsi)
    mov own_index@gottpoff(%rip), %rsi
    mov %fs:(%rsi), %rsi
    mov CALLER, %rdx
    imul $0x2c1b3c6d, PROBE, %eax
    add %edx, %eax
    imul $0x297a2d39, %rax, %rax
    shr $24, %rax
.Lslot:
    and (%rsi), %eax
    mov INDEX_SLOTS(%rsi, %rax, 8), %rcx
    test %rcx, %rcx
    jz .Lnew
    cmp %rdx, CALLS_RECORD_CALLER(%rcx)
    jne .Lnext
    mov PROBE, %rdx
    cmp %rdx, CALLS_RECORD_PROBE(%rcx)
    jne .Lreload
    incq CALLS_RECORD_COUNT(%rcx)
.Ldone:
    .cfi_remember_state
    POP(%rsi)
    POP(%rdx)
    POP(%rcx)
    POP(%rax)
    ret
    .cfi_restore_state
.Lreload:
    mov CALLER, %rdx
.Lnext:
    inc %eax
    jmp .Lslot
.Lnew:
    mov PROBE, %rsi
    PUSH(%rdi)
    PUSH(%r8)
    PUSH(%r9)
    PUSH(%r10)
    PUSH(%r11)
    mov %rdx, %rdi
    /* It uses no vector registers, so the stack's alignment does not matter. */
    call counters_add_new
    POP(%r11)
    POP(%r10)
    POP(%r9)
    POP(%r8)
    POP(%rdi)
    jmp .Ldone
    .cfi_endproc
    .size count_call, . - count_call

    .section .note.GNU-stack, "", @progbits
