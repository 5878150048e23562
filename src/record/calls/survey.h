/* What a pass over all of a file's code finds: its functions, and every way into their first bytes. */
#pragma once

#include "arch/trampolines.h"
#include "binary/linkage.h"

enum code_mark {
    MARK_HEAD = 1 << 0,    /* one of the bytes that a jump at a function's start would cover */
    MARK_TARGET = 1 << 1,  /* of a direct jump, branch or call */
    MARK_FOREIGN = 1 << 2, /* from another function */
    MARK_PINNED = 1 << 3,  /* it may be reached in a way that cannot be redirected */
    MARK_SPARE = 1 << 4,   /* padding that never runs */
    MARK_USED = 1 << 5,    /* a patch covers it */
};

enum unit_kind {
    UNIT_FUNCTION,
    UNIT_FRAGMENT, /* code that no call enters, such as a function's cold part */
    UNIT_STUB,     /* of the procedure linkage table */
    UNIT_LOOSE,    /* it has no known bounds, and may be data; it is never changed */
};

enum method {
    METHOD_NONE,
    METHOD_ENTRY,   /* a jump at its start, with the instructions that it covers copied */
    METHOD_CALLERS, /* it stays as it is, and all that lead to it are redirected */
};

struct code_unit {
    u64 start, end;
    u64 unseen_jump; /* a jump to another function that has no probe, or 0 */
    u64 hop;         /* spare bytes that a short jump at its start leads to, or 0 */
    u32 entry_probe; /* an offset in the trampolines */
    u16 copied;
    u8 kind, method, overwritten;
    bool is_named, is_undecodable, has_calls, has_indirect_jumps, returns, enters_others_midway, loops_through_table;
};

/* An instruction that leads to a function's first bytes, or through a slot to another file. */
struct reference {
    struct instruction instruction;
    u64 hop; /* spare bytes that a short one goes by, or 0 */
    u32 owner;
};

typedef VECTOR(struct reference) reference_vector;

struct survey {
    const struct binary *binary;
    const struct linkage *linkage;
    u64 low, high;
    u8 *code, *marks;               /* from `low` */
    VECTOR(struct code_unit) units; /* sorted and disjoint */
    reference_vector references;    /* by target */
    reference_vector imports;
};

/* Borrows both. */
void survey_init(struct survey *survey, const struct binary *binary, const struct linkage *linkage);
void survey_deinit(struct survey *survey);
bool survey_decode(const struct survey *survey, u64 address, u64 end, struct instruction *instruction);
/* The slot of a jump or call that goes straight through one, or through a stub. Else 0. */
u64 survey_slot_of(const struct survey *survey, const struct instruction *instruction);

static inline u8 survey_marks(const struct survey *survey, u64 address)
{
    return address - survey->low < survey->high - survey->low ? survey->marks[address - survey->low] : 0;
}

/* Visits the references whose target is in [from, to). */
#define EACH_REFERENCE(each, survey, from, to)                                                                         \
    for (struct reference *each =                                                                                      \
             (survey)->references.items + vector_count_up_to(&(survey)->references, instruction.target, (from)-1);     \
         (each) != vector_end(&(survey)->references) && (each)->instruction.target < (to); (each)++)
