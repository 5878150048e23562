#include "record/calls/survey.h"

#include "base/text.h"
#include "binary/symbols.h"
#include "unwind/rule_table.h"

enum { TABLE_ENTRIES_AT_ONCE = 256, MOST_TABLE_ENTRIES = 4096 };
static const u32 FIRST_SYMBOL = 1U << 31;

struct sweep {
    struct survey *survey;
    struct rule_table *rules;
    bool is_dead;                       /* the instruction before does not lead here */
    VECTOR(u64) tables, indirect_jumps; /* of the present unit */
};

static void mark(struct survey *survey, u64 address, u8 marks)
{
    if (address - survey->low < survey->high - survey->low)
        survey->marks[address - survey->low] |= marks;
}

static void pin(void *survey, u64 address)
{
    mark(survey, address, MARK_PINNED);
}

bool survey_decode(const struct survey *survey, u64 address, u64 end, struct instruction *instruction)
{
    return address >= survey->low && address < end && end <= survey->high &&
           arch_decode(survey->code + (address - survey->low), end - address, address, instruction);
}

static enum unit_kind kind_of_unit(const struct sweep *sweep, u64 start, const char *name, bool has_frame)
{
    if (name && (text_ends_with(name, "@plt") || text_equals(name, "[plt]")))
        return UNIT_STUB;
    /* V8 copies these elsewhere. */
    if (name && !has_frame && text_starts_with(name, "Builtins_"))
        return UNIT_LOOSE;
    bool is_entered = has_frame ? rule_is_frameless(rule_table_find(sweep->rules, start, false))
                                : !arch_is_signal_return(sweep->survey->code + (start - sweep->survey->low),
                                                         sweep->survey->high - start);
    return is_entered && start != sweep->survey->binary->entry && !(name && strstr(name, ".cold")) ? UNIT_FUNCTION
                                                                                                   : UNIT_FRAGMENT;
}

/* Symbols come first, then unwind entries, and what is left of the sections is loose. */
static void find_units(struct sweep *sweep)
{
    struct survey *survey = sweep->survey;
    SCOPED(symbol_table_deinit) struct symbol_table table = {0};
    symbol_table_read(&table, survey->binary, NULL);
    SCOPED(vector_deinit) range_vector pieces = {0};
    VECTOR_EACH (section, &table.sections)
        vector_push(&pieces, (struct range){section->start, section->end, 0});
    VECTOR_EACH (frame, &table.frames)
        vector_push(&pieces, (struct range){frame->start, frame->end, 1 + (u32)(frame - table.frames.items)});
    VECTOR_EACH (symbol, &table.symbols) {
        if (symbol->rank < SYMBOL_RANK_LABEL && symbol->end > symbol->start)
            vector_push(&pieces,
                        (struct range){symbol->start, symbol->end, FIRST_SYMBOL + (u32)(symbol - table.symbols.items)});
        else
            pin(survey, symbol->start);
    }
    ranges_flatten(&pieces);
    VECTOR_EACH (piece, &pieces) {
        if (piece->start < survey->low || piece->end > survey->high || !binary_is_code(survey->binary, piece->start))
            continue;
        const struct symbol *symbol =
            piece->value >= FIRST_SYMBOL ? &table.symbols.items[piece->value - FIRST_SYMBOL] : NULL;
        const struct range *frame = vector_find_range(&table.frames, piece->start);
        struct code_unit unit = {piece->start, piece->end, .kind = UNIT_LOOSE, .is_named = symbol};
        if (symbol ? symbol->start == piece->start : frame && frame->start == piece->start)
            unit.kind = kind_of_unit(sweep, piece->start, symbol ? symbol->name : NULL, frame);
        for (u64 i = 0; (unit.kind == UNIT_FUNCTION || unit.kind == UNIT_STUB) && i < ARCH_JUMP_SIZE; i++)
            mark(survey, unit.start + i, MARK_HEAD);
        vector_push(&survey->units, unit);
    }
}

static void note_direct(struct survey *survey, struct code_unit *unit, const struct instruction *instruction)
{
    bool is_foreign = instruction->target < unit->start || instruction->target >= unit->end;
    mark(survey, instruction->target,
         MARK_TARGET | (is_foreign ? MARK_FOREIGN : 0) | (unit->kind == UNIT_LOOSE ? MARK_PINNED : 0));
    if (unit->kind != UNIT_LOOSE && (survey_marks(survey, instruction->target) & MARK_HEAD))
        vector_push(&survey->references, (struct reference){*instruction, .owner = (u32)(unit - survey->units.items)});
    const struct code_unit *other =
        is_foreign && instruction->flow != FLOW_CALL ? vector_find_range(&survey->units, instruction->target) : NULL;
    unit->enters_others_midway |= other && other->start != instruction->target;
}

static void note_instruction(struct sweep *sweep, struct code_unit *unit, const struct instruction *instruction)
{
    struct survey *survey = sweep->survey;
    sweep->is_dead = !flow_goes_on(instruction->flow) || (sweep->is_dead && instruction->is_filler);
    for (u64 i = 0; sweep->is_dead && instruction->is_filler && i < instruction->size; i++)
        mark(survey, instruction->address + i, MARK_SPARE);
    unit->has_calls |= flow_is_call(instruction->flow);
    unit->returns |= instruction->flow == FLOW_RETURN;
    if (flow_is_direct(instruction->flow))
        note_direct(survey, unit, instruction);
    if (instruction->constant && !survey->binary->is_relocatable)
        pin(survey, instruction->constant);
    bool is_indirect = instruction->flow == FLOW_INDIRECT_CALL || instruction->flow == FLOW_INDIRECT_JUMP;
    if (is_indirect && unit->kind != UNIT_LOOSE && map_get(&survey->linkage->slots, instruction->operand))
        vector_push(&survey->imports, (struct reference){*instruction, .owner = (u32)(unit - survey->units.items)});
    else if (instruction->flow == FLOW_INDIRECT_JUMP)
        vector_push(&sweep->indirect_jumps, instruction->address);
    if (!instruction->operand)
        return;
    pin(survey, instruction->operand);
    vector_push(&sweep->tables, instruction->operand);
}

/* A switch in position-independent code has a table of distances, whose length is unknown. */
static void pin_table(struct survey *survey, struct code_unit *unit, u64 table)
{
    i32 entries[TABLE_ENTRIES_AT_ONCE];
    for (u64 i = 0; i < MOST_TABLE_ENTRIES; i++) {
        if (i % TABLE_ENTRIES_AT_ONCE == 0)
            binary_read(survey->binary, table + i * sizeof *entries, entries, sizeof entries);
        i32 distance = entries[i % TABLE_ENTRIES_AT_ONCE];
        u64 target = table + (u64)(i64)distance;
        if (!distance || target < survey->low || target >= survey->high)
            return;
        if (target > unit->start && target < unit->end)
            pin(survey, target);
        unit->loops_through_table |= target == unit->start;
    }
}

/* What was read of it may be wrong, so nothing in it is changed. */
static void disown(struct survey *survey, struct code_unit *unit, size_t first_reference, size_t first_import)
{
    while (survey->references.count > first_reference)
        pin(survey, survey->references.items[--survey->references.count].instruction.target);
    survey->imports.count = first_import;
    for (u64 address = unit->start; address < unit->end; address++)
        survey->marks[address - survey->low] &= (u8)~MARK_SPARE;
}

static void sweep_unit(struct sweep *sweep, struct code_unit *unit)
{
    struct survey *survey = sweep->survey;
    size_t first_reference = survey->references.count, first_import = survey->imports.count;
    sweep->tables.count = sweep->indirect_jumps.count = 0;
    sweep->is_dead &= unit->kind == UNIT_LOOSE && unit != survey->units.items && unit[-1].end == unit->start &&
                      !unit[-1].is_undecodable;
    for (u64 address = unit->start; address < unit->end;) {
        struct instruction instruction;
        if (survey_decode(survey, address, unit->end, &instruction)) {
            note_instruction(sweep, unit, &instruction);
            address += instruction.size;
        } else {
            unit->is_undecodable = true;
            address++;
        }
    }
    if (unit->is_undecodable)
        disown(survey, unit, first_reference, first_import);
    unit->has_indirect_jumps = sweep->indirect_jumps.count;
    if (unit->kind != UNIT_FUNCTION || !unit->has_indirect_jumps)
        return;
    VECTOR_EACH (table, &sweep->tables)
        pin_table(survey, unit, *table);
    VECTOR_EACH (jump, &sweep->indirect_jumps)
        if (!unit->unseen_jump && rule_is_frameless(rule_table_find(sweep->rules, *jump, false)))
            unit->unseen_jump = *jump;
}

/* Padding runs from where something leads into it. */
static void withdraw_live_padding(struct survey *survey)
{
    bool is_live = false;
    for (u8 *marks = survey->marks; marks != survey->marks + (survey->high - survey->low); marks++) {
        is_live = (*marks & MARK_SPARE) && (is_live || (*marks & (MARK_TARGET | MARK_PINNED)));
        if (is_live)
            *marks &= (u8)~MARK_SPARE;
    }
}

/* Stripped, the cold part of a function without a frame looks like a function. It is never called, and is branched to
 * or jumps back. */
static bool is_cold_part(struct survey *survey, const struct code_unit *unit)
{
    if (unit->is_named)
        return false;
    bool is_branched_to = false;
    EACH_REFERENCE (reference, survey, unit->start, unit->start + 1) {
        if (reference->instruction.flow == FLOW_CALL)
            return false;
        is_branched_to |= reference->instruction.flow == FLOW_BRANCH && &survey->units.items[reference->owner] != unit;
    }
    return (is_branched_to || unit->enters_others_midway) && !(survey_marks(survey, unit->start) & MARK_PINNED);
}

static int compare_targets(const void *a, const void *b)
{
    return COMPARE(((const struct reference *)a)->instruction.target,
                   ((const struct reference *)b)->instruction.target);
}

void survey_init(struct survey *survey, const struct binary *binary, const struct linkage *linkage)
{
    *survey = (struct survey){binary, linkage, .low = UINT64_MAX};
    VECTOR_EACH (segment, &binary->segments) {
        if (segment->p_flags & PF_X) {
            survey->low = MIN(survey->low, segment->p_vaddr);
            survey->high = MAX(survey->high, segment->p_vaddr + segment->p_filesz);
        }
    }
    survey->low = MIN(survey->low, survey->high);
    survey->code = NEW_ARRAY(u8, survey->high - survey->low + 1);
    survey->marks = NEW_ARRAY(u8, survey->high - survey->low + 1);
    binary_read(binary, survey->low, survey->code, survey->high - survey->low);
    struct sweep sweep = {survey, rule_table_create(binary)};
    find_units(&sweep);
    VECTOR_EACH (unit, &survey->units)
        sweep_unit(&sweep, unit);
    rule_table_destroy(sweep.rules);
    vector_deinit(&sweep.tables);
    vector_deinit(&sweep.indirect_jumps);
    binary_each_kept_address(binary, pin, survey);
    withdraw_live_padding(survey);
    vector_reserve(&survey->references, 1);
    vector_sort(&survey->references, compare_targets);
    VECTOR_EACH (unit, &survey->units)
        if (unit->kind == UNIT_FUNCTION && is_cold_part(survey, unit))
            unit->kind = UNIT_FRAGMENT;
}

void survey_deinit(struct survey *survey)
{
    free(survey->code);
    free(survey->marks);
    vector_deinit(&survey->units);
    vector_deinit(&survey->references);
    vector_deinit(&survey->imports);
}

u64 survey_slot_of(const struct survey *survey, const struct instruction *instruction)
{
    if (flow_is_direct(instruction->flow)) {
        const struct code_unit *stub = vector_find_range(&survey->units, instruction->target);
        if (!stub || stub->kind != UNIT_STUB || stub->start != instruction->target)
            return 0;
        return arch_stub_slot(survey->code + (stub->start - survey->low), stub->end - stub->start, stub->start);
    }
    return instruction->flow == FLOW_INDIRECT_CALL || instruction->flow == FLOW_INDIRECT_JUMP ? instruction->operand
                                                                                              : 0;
}
