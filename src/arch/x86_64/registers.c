#include <asm/perf_regs.h>
#include <string.h>
#include <ucontext.h>

#include "arch/arch.h"

/* In the order of perf's numbers, which is the order of a sample. */
static const struct {
    u8 perf, dwarf;
} perf_registers[ARCH_REGISTER_COUNT] = {
    {PERF_REG_X86_AX, X86_RAX},  {PERF_REG_X86_BX, X86_RBX},  {PERF_REG_X86_CX, X86_RCX},  {PERF_REG_X86_DX, X86_RDX},
    {PERF_REG_X86_SI, X86_RSI},  {PERF_REG_X86_DI, X86_RDI},  {PERF_REG_X86_BP, X86_RBP},  {PERF_REG_X86_SP, X86_RSP},
    {PERF_REG_X86_IP, X86_RIP},  {PERF_REG_X86_R8, X86_R8},   {PERF_REG_X86_R9, X86_R9},   {PERF_REG_X86_R10, X86_R10},
    {PERF_REG_X86_R11, X86_R11}, {PERF_REG_X86_R12, X86_R12}, {PERF_REG_X86_R13, X86_R13}, {PERF_REG_X86_R14, X86_R14},
    {PERF_REG_X86_R15, X86_R15},
};

enum { ALL_REGISTERS = (1 << ARCH_REGISTER_COUNT) - 1 };

u64 arch_perf_register_mask(void)
{
    u64 mask = 0;
    for (size_t i = 0; i < ARCH_REGISTER_COUNT; i++)
        mask |= UINT64_C(1) << perf_registers[i].perf;
    return mask;
}

void registers_from_perf(const void *values, struct registers *registers)
{
    for (size_t i = 0; i < ARCH_REGISTER_COUNT; i++)
        memcpy(&registers->value[perf_registers[i].dwarf], (const u8 *)values + i * sizeof(u64), sizeof(u64));
    registers->known = ALL_REGISTERS;
}

bool registers_from_perf_mask(const char *machine, u64 mask, const void *values, struct registers *registers)
{
    *registers = (struct registers){0};
    for (size_t i = 0; i < ARCH_REGISTER_COUNT; i++) {
        u64 bit = UINT64_C(1) << perf_registers[i].perf;
        if (!(mask & bit))
            continue;
        memcpy(&registers->value[perf_registers[i].dwarf],
               (const u8 *)values + sizeof(u64) * (size_t)__builtin_popcountll(mask & (bit - 1)), sizeof(u64));
        registers->known |= 1U << perf_registers[i].dwarf;
    }
    return strcmp(machine, "x86_64") == 0 && (registers->known >> ARCH_PC & 1) && (registers->known >> ARCH_SP & 1);
}

i32 arch_signal_context_slot(unsigned number)
{
    static const u8 places[ARCH_REGISTER_COUNT] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                                   REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                                   REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    return (i32)(offsetof(ucontext_t, uc_mcontext.gregs) + places[number] * sizeof(greg_t));
}
