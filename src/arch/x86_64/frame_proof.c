#include <Zydis/Zydis.h>
#include <string.h>

#include "arch/frame_proof.h"
#include "base/hash.h"
#include "base/memory.h"
#include "base/vector.h"

enum {
    MOST_STEPS = 4000,
    LARGEST_FRAME = 1 << 20,
    WORD = 8,
    PUSH_RBP = 0x55,
    IN_REGISTER = -1,
    OVERWRITTEN = -2,
    NOWHERE = INT32_MIN
};

/* One way through the code. Stack places are offsets from where the stack pointer was at the start. */
struct path {
    size_t offset;
    i64 depth;    /* of the stack pointer */
    i64 pointer;  /* where rbp now comes from: a place, IN_REGISTER or OVERWRITTEN */
    i64 saved_at; /* where this path put the first rbp */
};

enum outcome { GOES_ON, DEAD_END, RETURNS, HAS_FRAME };

struct step {
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister name)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == name;
}

static bool is_based_on(const ZydisDecodedOperand *operand, ZydisRegister name)
{
    return operand->type == ZYDIS_OPERAND_TYPE_MEMORY && operand->mem.base == name &&
           operand->mem.index == ZYDIS_REGISTER_NONE;
}

static bool writes(const struct step *step, ZydisRegister name)
{
    for (const ZydisDecodedOperand *operand = step->operands;
         operand != step->operands + step->instruction.operand_count; operand++)
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
            ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand->reg.value) == name)
            return true;
    return false;
}

static void save_pointer(struct path *path, i64 place)
{
    if (path->pointer == IN_REGISTER)
        path->saved_at = place;
}

static void load_pointer(struct path *path, i64 place)
{
    path->pointer = place == path->saved_at ? IN_REGISTER : place >= 0 ? place : OVERWRITTEN;
}

static enum outcome take_frame_down(const struct path *path)
{
    return path->pointer == IN_REGISTER ? HAS_FRAME : DEAD_END;
}

static enum outcome set_stack_pointer(const struct step *step, struct path *path)
{
    const ZydisDecodedOperand *source = &step->operands[1];
    ZydisMnemonic mnemonic = step->instruction.mnemonic;
    if ((mnemonic == ZYDIS_MNEMONIC_MOV && is_register(source, ZYDIS_REGISTER_RBP)) ||
        (mnemonic == ZYDIS_MNEMONIC_LEA && is_based_on(source, ZYDIS_REGISTER_RBP)))
        return take_frame_down(path);
    if (mnemonic == ZYDIS_MNEMONIC_LEA && is_based_on(source, ZYDIS_REGISTER_RSP))
        path->depth += source->mem.disp.value;
    else if (source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE &&
             (mnemonic == ZYDIS_MNEMONIC_ADD || mnemonic == ZYDIS_MNEMONIC_SUB))
        path->depth += mnemonic == ZYDIS_MNEMONIC_ADD ? source->imm.value.s : -source->imm.value.s;
    else
        return DEAD_END;
    return GOES_ON;
}

/* For an instruction that the next one follows. */
static enum outcome apply(const struct step *step, bool follows_push, struct path *path)
{
    const ZydisDecodedOperand *first = &step->operands[0], *second = &step->operands[1];
    bool is_move = step->instruction.mnemonic == ZYDIS_MNEMONIC_MOV,
         on_pointer = is_register(first, ZYDIS_REGISTER_RBP);
    if (step->instruction.mnemonic == ZYDIS_MNEMONIC_LEAVE)
        return take_frame_down(path);
    if (step->instruction.meta.category == ZYDIS_CATEGORY_PUSH) {
        path->depth -= WORD;
        if (on_pointer)
            save_pointer(path, path->depth);
    } else if (step->instruction.meta.category == ZYDIS_CATEGORY_POP && !is_register(first, ZYDIS_REGISTER_RSP)) {
        if (on_pointer)
            load_pointer(path, path->depth);
        path->depth += WORD;
    } else if (is_move && on_pointer && is_register(second, ZYDIS_REGISTER_RSP) && follows_push) {
        load_pointer(path, path->depth);
        path->depth += WORD;
        return RETURNS;
    } else if (is_move && on_pointer && is_based_on(second, ZYDIS_REGISTER_RSP)) {
        load_pointer(path, path->depth + second->mem.disp.value);
    } else if (is_move && is_based_on(first, ZYDIS_REGISTER_RSP) && is_register(second, ZYDIS_REGISTER_RBP)) {
        save_pointer(path, path->depth + first->mem.disp.value);
    } else if (writes(step, ZYDIS_REGISTER_RSP)) {
        return is_register(first, ZYDIS_REGISTER_RSP) ? set_stack_pointer(step, path) : DEAD_END;
    } else if (writes(step, ZYDIS_REGISTER_RBP)) {
        path->pointer = OVERWRITTEN;
    }
    return GOES_ON;
}

struct search {
    const u8 *code;
    size_t size;
    unsigned options;
    ZydisDecoder decoder;
    struct map visited;
    /* A call may not return, so paths beyond one are tried last. */
    VECTOR(struct path) open, past_calls;
};

static enum outcome jump(const struct search *search, const struct step *step, struct path *path)
{
    const ZydisDecodedOperand *target = &step->operands[0];
    if (target->type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        path->offset += target->imm.value.u;
        if (path->offset < search->size)
            return GOES_ON;
    }
    /* One through an indexed table is a switch. */
    bool is_switch = target->type == ZYDIS_OPERAND_TYPE_MEMORY && target->mem.index != ZYDIS_REGISTER_NONE;
    return (search->options & FOLLOW_JUMPS_RETURN) && !is_switch ? RETURNS : DEAD_END;
}

static enum outcome advance(struct search *search, struct path *path)
{
    struct step step;
    size_t at = path->offset;
    if (at >= search->size || map_get(&search->visited, at) ||
        !ZYAN_SUCCESS(ZydisDecoderDecodeFull(&search->decoder, search->code + at, search->size - at, &step.instruction,
                                             step.operands)))
        return DEAD_END;
    map_put(&search->visited, at, 1);
    path->offset += step.instruction.length;
    switch (step.instruction.meta.category) {
    case ZYDIS_CATEGORY_RET:
        return step.instruction.mnemonic == ZYDIS_MNEMONIC_RET ? RETURNS : DEAD_END;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return jump(search, &step, path);
    case ZYDIS_CATEGORY_COND_BR:
        vector_push(&search->open, *path);
        vector_last(&search->open)->offset += step.operands[0].imm.value.u;
        return GOES_ON;
    case ZYDIS_CATEGORY_CALL:
        if (search->options & FOLLOW_PAST_CALLS)
            vector_push(&search->past_calls, *path);
        return DEAD_END;
    case ZYDIS_CATEGORY_INTERRUPT:
        return DEAD_END;
    default:
        if (step.instruction.mnemonic == ZYDIS_MNEMONIC_HLT || step.instruction.mnemonic == ZYDIS_MNEMONIC_UD2)
            return DEAD_END;
        return apply(&step, at && search->code[at - 1] == PUSH_RBP, path);
    }
}

static struct frame_proof follow_paths(struct search *search)
{
    while (search->open.count || search->past_calls.count) {
        struct path path = search->open.count ? search->open.items[--search->open.count]
                                              : search->past_calls.items[--search->past_calls.count];
        enum outcome outcome = GOES_ON;
        while (outcome == GOES_ON && search->visited.count < MOST_STEPS)
            outcome = advance(search, &path);
        if (outcome == HAS_FRAME)
            return (struct frame_proof){FRAME_BY_POINTER};
        if (outcome == RETURNS && path.depth >= 0 && path.depth < LARGEST_FRAME && path.pointer != OVERWRITTEN &&
            path.pointer < path.depth)
            return (struct frame_proof){FRAME_BY_STACK, (i32)path.depth, (i32)path.pointer};
    }
    return (struct frame_proof){FRAME_UNPROVEN};
}

struct frame_proof arch_prove_frame(const u8 *code, size_t size, size_t offset, unsigned options)
{
    struct search search = {code, size, options};
    ZydisDecoderInit(&search.decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    vector_push(&search.open, (struct path){offset, 0, IN_REGISTER, NOWHERE});
    struct frame_proof proof = follow_paths(&search);
    map_deinit(&search.visited);
    vector_deinit(&search.open);
    vector_deinit(&search.past_calls);
    return proof;
}

bool arch_sets_up_frame(const u8 *code, size_t size)
{
    enum { LONGEST_PREAMBLE = 64 };
    return memmem(code, MIN(size, LONGEST_PREAMBLE), "\x55\x48\x89\xe5", 4) ||
           memmem(code, MIN(size, LONGEST_PREAMBLE), "\x55\x48\x8b\xec", 4);
}
