/* DWARF register numbers, from the System V x86-64 ABI. Include arch/arch.h instead of this. */
#pragma once

#include <elf.h>

enum {
    X86_RAX,
    X86_RDX,
    X86_RCX,
    X86_RBX,
    X86_RSI,
    X86_RDI,
    X86_RBP,
    X86_RSP,
    X86_R8,
    X86_R9,
    X86_R10,
    X86_R11,
    X86_R12,
    X86_R13,
    X86_R14,
    X86_R15,
    X86_RIP,
    ARCH_REGISTER_COUNT,
};

enum {
    ARCH_ELF_MACHINE = EM_X86_64,
    ARCH_PC = X86_RIP, /* also the column of the return address */
    ARCH_SP = X86_RSP,
    ARCH_FRAME_POINTER = X86_RBP,
    ARCH_RESULT = X86_RAX,
    ARCH_HASKELL_STACK = X86_RBP,
    ARCH_HASKELL_BASE = X86_R13,
    ARCH_CALLEE_SAVED = 1 << X86_RBX | 1 << X86_RBP | 1 << X86_R12 | 1 << X86_R13 | 1 << X86_R14 | 1 << X86_R15,
    ARCH_WORD_SIZE = 8,
    ARCH_RED_ZONE = 128,
};
