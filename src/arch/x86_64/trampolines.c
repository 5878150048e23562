#include "arch/trampolines.h"

#include <string.h>

enum { SLOT_SIZE = 16, JUMP = 0xe9, CALL = 0xe8, WORD = 8 };

#define EMIT(trampolines, text) buffer_add(&(trampolines)->code, text, sizeof(text) - 1)

void trampolines_init(struct trampolines *trampolines)
{
    *trampolines = (struct trampolines){0};
    buffer_add(&trampolines->code, (u8[SLOT_SIZE]){0}, SLOT_SIZE);
}

void trampolines_deinit(struct trampolines *trampolines)
{
    buffer_deinit(&trampolines->code);
    vector_deinit(&trampolines->fixups);
    vector_deinit(&trampolines->spans);
}

static u32 here(const struct trampolines *trampolines)
{
    return (u32)trampolines->code.size;
}

void trampolines_begin_span(struct trampolines *trampolines, enum span_kind kind, u64 origin, u8 pushed)
{
    vector_push(&trampolines->spans, (struct trampoline_span){origin, here(trampolines), (u8)kind, pushed});
}

static u32 emit_link(struct trampolines *trampolines)
{
    buffer_add_u32(&trampolines->code, 0);
    return here(trampolines) - sizeof(u32);
}

/* `from` is the offset that the distance counts from. */
static void set_distance(struct trampolines *trampolines, u32 field, u32 from, struct place destination)
{
    u32 distance = (u32)destination.address - from;
    memcpy(trampolines->code.bytes + field, &distance, sizeof distance);
    if (!destination.is_trampoline)
        vector_push(&trampolines->fixups, field);
}

void arch_set_link(struct trampolines *trampolines, u32 link, struct place destination)
{
    set_distance(trampolines, link, link + sizeof(u32), destination);
}

u32 arch_emit_probe(struct trampolines *trampolines, u64 origin, u8 skip)
{
    trampolines_begin_span(trampolines, SPAN_PROBE, origin, 0);
    EMIT(trampolines, "\x48\x83\xc4"); /* add $-skip, %rsp */
    buffer_add_char(&trampolines->code, (char)-skip);
    trampolines_begin_span(trampolines, SPAN_PROBE, origin, skip);
    EMIT(trampolines, "\xff\x15"); /* call *slot(%rip) */
    arch_set_link(trampolines, emit_link(trampolines), (struct place){0, true});
    u32 return_offset = here(trampolines);
    EMIT(trampolines, "\x48\x83\xec"); /* sub $-skip, %rsp */
    buffer_add_char(&trampolines->code, (char)-skip);
    trampolines_begin_span(trampolines, SPAN_PROBE, origin, 0);
    return return_offset;
}

void arch_emit_jump_through(struct trampolines *trampolines, u64 slot)
{
    EMIT(trampolines, "\xff\x25");
    arch_set_link(trampolines, emit_link(trampolines), (struct place){slot});
}

u32 arch_emit_jump(struct trampolines *trampolines)
{
    buffer_add_char(&trampolines->code, (char)JUMP);
    return emit_link(trampolines);
}

/* A real call, whose address is then corrected, keeps the processor's prediction of later returns in step. */
static void emit_return_address(struct trampolines *trampolines, const struct instruction *call)
{
    EMIT(trampolines, "\xe8\x01\0\0\0\xcc"); /* call 1f; int3; 1: */
    u32 pushed = here(trampolines) - 1;
    trampolines_begin_span(trampolines, SPAN_COPY, call->address, WORD);
    EMIT(trampolines, "\x48\x81\x04\x24"); /* addq $distance, (%rsp) */
    set_distance(trampolines, emit_link(trampolines), pushed, (struct place){call->address + call->size});
}

u32 arch_emit_copy(struct trampolines *trampolines, const struct instruction *instruction, const u8 *bytes,
                   bool is_redirected)
{
    trampolines_begin_span(trampolines, SPAN_COPY, instruction->address, 0);
    if (flow_is_call(instruction->flow))
        emit_return_address(trampolines, instruction);
    if (instruction->flow == FLOW_BRANCH) {
        buffer_add(&trampolines->code, (u8[]){0x0f, 0x80 | (bytes[instruction->field - 1] & 0x0f)}, 2);
        return emit_link(trampolines);
    }
    if (is_redirected || flow_is_direct(instruction->flow))
        return arch_emit_jump(trampolines);
    u32 start = here(trampolines);
    buffer_add(&trampolines->code, bytes, instruction->size);
    if (instruction->flow == FLOW_INDIRECT_CALL)
        trampolines->code.bytes[start + instruction->modifier] += (4 - 2) << 3; /* from call to jmp */
    if (instruction->operand)
        set_distance(trampolines, start + instruction->field, here(trampolines), (struct place){instruction->operand});
    return 0;
}

/* The patch ends with the distance. */
static struct patch with_distance(struct patch patch, struct place destination)
{
    u32 distance = (u32)(destination.address - (patch.address + patch.size));
    memcpy(patch.bytes + patch.size - sizeof distance, &distance, sizeof distance);
    patch.field = destination.is_trampoline ? (u8)(1 + patch.size - sizeof distance) : 0;
    return patch;
}

struct patch arch_patch_jump(u64 address, struct place destination)
{
    return with_distance((struct patch){address, {JUMP}, ARCH_JUMP_SIZE}, destination);
}

struct patch arch_patch_short_jump(u64 address, u64 destination)
{
    return (struct patch){address, {0xeb, (u8)(destination - address - ARCH_SHORT_JUMP_SIZE)}, ARCH_SHORT_JUMP_SIZE};
}

struct patch arch_patch_destination(const struct instruction *instruction, struct place destination)
{
    u64 field = instruction->address + instruction->field;
    if (instruction->field_size == 1)
        return (struct patch){field, {(u8)(destination.address - field - 1)}, 1};
    if (flow_is_direct(instruction->flow))
        return with_distance((struct patch){field, .size = sizeof(u32)}, destination);
    /* A prefix that does nothing keeps the length, and so the return address. */
    return with_distance((struct patch){field - 2, {0x67, instruction->flow == FLOW_INDIRECT_CALL ? CALL : JUMP}, 6},
                         destination);
}
