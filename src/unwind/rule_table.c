#include "unwind/rule_table.h"

#include <dwarf.h>
#include <string.h>

#include "base/arena.h"
#include "base/text.h"
#include "binary/debug_file.h"
#include "binary/go_table.h"
#include "unwind/go_rules.h"

/* The loader's entry code has no unwind table, and is shorter than this. */
enum { LONGEST_ENTRY_CODE = 96 };

struct rule_table {
    const struct binary *binary;
    Elf *elf;
    Dwarf_CFI *eh_frame;
    struct go_table *go;
    /* .debug_frame is opened on the first miss, because libdw then reads all the DWARF beside it. */
    bool debug_frame_tried;
    struct binary *debug_file;
    Elf *debug_elf;
    Dwarf *dwarf;
    struct arena rules;
};

static const struct recipe return_address_on_top = {RECIPE_SAVED_AT_OFFSET, .target = ARCH_PC,
                                                    .offset = -ARCH_WORD_SIZE};
#define FRAMELESS(rule_kind)                                                                                           \
    {                                                                                                                  \
        .kind = (rule_kind), .unchanged = ARCH_CALLEE_SAVED,                                                           \
        .frame_address = {RECIPE_REGISTER_PLUS_OFFSET, .base = ARCH_SP, .offset = ARCH_WORD_SIZE}, .recipe_count = 1,  \
        .recipes = &return_address_on_top                                                                              \
    }
static const struct unwind_rule frameless_rule = FRAMELESS(RULE_STEP);
static const struct unwind_rule after_clone_rule = FRAMELESS(RULE_ROOT_IN_NEW_THREAD);
static const struct unwind_rule root_rule = {.kind = RULE_ROOT};
static const struct unwind_rule planted_root_rule = {.kind = RULE_ROOT, .is_planted = true};
static const struct unwind_rule false_return_rule = {.kind = RULE_FALSE_RETURN};

struct rule_table *rule_table_create(const struct binary *binary)
{
    struct rule_table *table = NEW(struct rule_table);
    table->binary = binary;
    table->elf = binary->machine == ARCH_ELF_MACHINE ? binary_open_elf(binary) : NULL;
    table->eh_frame = table->elf ? dwarf_getcfi_elf(table->elf) : NULL;
    table->go = table->elf ? go_table_create(binary) : NULL;
    if (!binary_is_intact(binary)) {
        dwarf_cfi_end(TAKE(table->eh_frame));
        elf_end(TAKE(table->elf));
    }
    return table;
}

/* libdw reads tables only from ELF files, so this one is wrapped in the least that passes for one. */
struct rule_table *rule_table_create_for_generated(struct cursor eh_frame, u64 address)
{
    struct wrapper {
        Elf64_Ehdr header;
        Elf64_Shdr sections[3];
        char names[16];
    } wrapper = {
        .header = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                   .e_type = ET_EXEC,
                   .e_machine = ARCH_ELF_MACHINE,
                   .e_version = EV_CURRENT,
                   .e_shoff = sizeof(Elf64_Ehdr),
                   .e_ehsize = sizeof(Elf64_Ehdr),
                   .e_shentsize = sizeof(Elf64_Shdr),
                   .e_shnum = 3,
                   .e_shstrndx = 1},
        .sections[1] = {.sh_type = SHT_STRTAB,
                        .sh_offset = offsetof(struct wrapper, names),
                        .sh_size = sizeof wrapper.names},
        .sections[2] = {.sh_name = 1,
                        .sh_type = SHT_PROGBITS,
                        .sh_addr = address,
                        .sh_offset = sizeof wrapper,
                        .sh_size = eh_frame.left},
        .names = "\0.eh_frame",
    };
    struct rule_table *table = NEW(struct rule_table);
    char *file = arena_allocate(&table->rules, sizeof wrapper + eh_frame.left);
    memcpy(mempcpy(file, &wrapper, sizeof wrapper), eh_frame.at, eh_frame.left);
    elf_version(EV_CURRENT);
    table->elf = elf_memory(file, sizeof wrapper + eh_frame.left);
    table->eh_frame = table->elf ? dwarf_getcfi_elf(table->elf) : NULL;
    return table;
}

void rule_table_destroy(struct rule_table *table)
{
    if (!table)
        return;
    dwarf_cfi_end(table->eh_frame);
    go_table_destroy(table->go);
    dwarf_end(table->dwarf);
    elf_end(table->elf);
    elf_end(table->debug_elf);
    binary_destroy(table->debug_file);
    arena_deinit(&table->rules);
    free(table);
}

static bool has_debug_frame(const struct binary *file)
{
    return file && (binary_has_section(file, ".debug_frame") || binary_has_section(file, ".zdebug_frame"));
}

static Dwarf_CFI *debug_frame(struct rule_table *table)
{
    if (!table->debug_frame_tried) {
        table->debug_frame_tried = true;
        const struct binary *file = table->binary;
        if (!has_debug_frame(file))
            file = table->debug_file = debug_file_find(table->binary, &(struct debug_search){0});
        table->debug_elf = has_debug_frame(file) ? binary_open_elf(file) : NULL;
        table->dwarf = table->debug_elf ? dwarf_begin_elf(table->debug_elf, DWARF_C_READ, NULL) : NULL;
        if (table->dwarf && !binary_is_intact(file))
            dwarf_end(TAKE(table->dwarf));
    }
    return table->dwarf ? dwarf_getcfi(table->dwarf) : NULL;
}

static bool fits_offset(Dwarf_Word offset)
{
    return (i64)offset == (i32)offset;
}

static bool expression_recipe(struct rule_table *table, enum recipe_kind kind, const Dwarf_Op *operations, size_t count,
                              struct recipe *recipe)
{
    recipe->kind = kind;
    recipe->operation_count = (u8)count;
    recipe->operations = arena_copy(&table->rules, operations, count * sizeof *operations);
    return count <= UINT8_MAX;
}

static bool frame_address_recipe(struct rule_table *table, Dwarf_Frame *frame, struct recipe *recipe)
{
    Dwarf_Op *operations;
    size_t count;
    if (dwarf_frame_cfa(frame, &operations, &count) || !count)
        return false;
    if (count > 1 || operations->atom != DW_OP_bregx || !fits_offset(operations->number2))
        return expression_recipe(table, RECIPE_EXPRESSION, operations, count, recipe);
    *recipe = (struct recipe){RECIPE_REGISTER_PLUS_OFFSET, .base = (u8)operations->number,
                              .offset = (i32)operations->number2};
    return operations->number < ARCH_REGISTER_COUNT;
}

static bool register_recipe(struct rule_table *table, const Dwarf_Op *operations, size_t count, struct recipe *recipe)
{
    if (count == 2 && operations[0].atom == DW_OP_call_frame_cfa && operations[1].atom == DW_OP_plus_uconst &&
        fits_offset(operations[1].number)) {
        recipe->kind = RECIPE_SAVED_AT_OFFSET;
        recipe->offset = (i32)operations[1].number;
        return true;
    }
    if (count == 1 && operations->atom == DW_OP_regx) {
        recipe->kind = RECIPE_REGISTER_PLUS_OFFSET;
        recipe->base = (u8)operations->number;
        return operations->number < ARCH_REGISTER_COUNT;
    }
    if (operations[count - 1].atom == DW_OP_stack_value)
        return expression_recipe(table, RECIPE_EXPRESSION, operations, count - 1, recipe);
    return expression_recipe(table, RECIPE_SAVED_AT_EXPRESSION, operations, count, recipe);
}

static const struct unwind_rule *compile_rule(struct rule_table *table, Dwarf_Frame *frame, bool is_from_debug_frame)
{
    struct unwind_rule rule = {.kind = RULE_STEP, .is_from_debug_frame = is_from_debug_frame};
    struct recipe recipes[ARCH_REGISTER_COUNT];
    if (dwarf_frame_info(frame, NULL, NULL, &rule.is_signal_frame) != ARCH_PC)
        return NULL;
    for (int number = 0; number < ARCH_REGISTER_COUNT; number++) {
        Dwarf_Op room[3], *operations;
        size_t count;
        if (dwarf_frame_register(frame, number, room, &operations, &count))
            return NULL;
        if (!count && number == ARCH_PC)
            return operations ? &root_rule : NULL; /* undefined marks the root; "same" would never end */
        /* libdw's defaults for what a call preserves are not the ABI's, so the ABI decides. */
        if (!count) {
            rule.unchanged |= ARCH_CALLEE_SAVED & 1U << number;
            continue;
        }
        bool is_default_sp = number == ARCH_SP && count == 2 && operations[1].atom == DW_OP_stack_value;
        recipes[rule.recipe_count] = (struct recipe){.target = (u8)number};
        if (!is_default_sp && register_recipe(table, operations, count, &recipes[rule.recipe_count]))
            rule.recipe_count++;
    }
    if (!frame_address_recipe(table, frame, &rule.frame_address))
        return NULL;
    rule.recipes = arena_copy(&table->rules, recipes, rule.recipe_count * sizeof *recipes);
    return arena_copy(&table->rules, &rule, sizeof rule);
}

static const struct unwind_rule *rule_from(struct rule_table *table, Dwarf_CFI *rules, u64 address)
{
    SCOPED_FREE Dwarf_Frame *frame = NULL;
    return rules && dwarf_cfi_addrframe(rules, address, &frame) == 0
               ? compile_rule(table, frame, rules != table->eh_frame)
               : NULL;
}

/* Whether the address is in the code that a process begins with, where that has no table. The loader's makes two
 * calls and a program's one; what follows may be any function. */
static bool is_entry_code(struct rule_table *table, u64 address, bool in_call)
{
    const struct binary *binary = table->binary;
    if (!binary->entry || address - binary->entry >= LONGEST_ENTRY_CODE ||
        rule_from(table, table->eh_frame, binary->entry))
        return false;
    if (address == binary->entry || text_starts_with(path_base_name(binary->path), "ld-"))
        return true;
    u8 bytes[ARCH_CODE_BEFORE + LONGEST_ENTRY_CODE] = {0};
    binary_read(binary, binary->entry, bytes + ARCH_CODE_BEFORE, LONGEST_ENTRY_CODE);
    for (u64 offset = 0; offset <= address - binary->entry; offset++)
        if (arch_follows_call(bytes + ARCH_CODE_BEFORE + offset))
            return false;
    return in_call;
}

/* For code with no table: only what its place or its instructions prove. */
static const struct unwind_rule *rule_from_code(struct rule_table *table, u64 address, bool in_call, const u8 *code)
{
    enum code_shape shape = in_call ? SHAPE_UNKNOWN : arch_code_shape(code);
    if (shape == SHAPE_FRAMELESS || shape == SHAPE_AFTER_CLONE)
        return shape == SHAPE_FRAMELESS ? &frameless_rule : &after_clone_rule;
    return is_entry_code(table, address, in_call) ? &root_rule : NULL;
}

const struct unwind_rule *rule_table_find(struct rule_table *table, u64 address, bool in_call)
{
    if (!table->elf)
        return NULL;
    if (!table->binary)
        return rule_from(table, table->eh_frame, address);
    struct go_function function;
    /* A signal handler returns to the very start of a function. */
    if (table->go && in_call && go_table_find(table->go, address + 1, &function) && function.start == address + 1 &&
        text_starts_with(function.name, "runtime.sigreturn"))
        address++;
    if (table->go && go_table_find(table->go, address, &function))
        return go_rule(table->go, &function, address, arena_allocate(&table->rules, sizeof(struct simple_rule)));

    const struct unwind_rule *rule =
        rule_from(table, table->eh_frame, address) ?: rule_from(table, debug_frame(table), address);
    if (rule && (!in_call || rule->is_signal_frame || rule->kind == RULE_ROOT))
        return rule;

    u8 bytes[ARCH_CODE_BEFORE + ARCH_CODE_AFTER];
    const u8 *code = bytes + ARCH_CODE_BEFORE;
    binary_read(table->binary, address + in_call - ARCH_CODE_BEFORE, bytes, sizeof bytes);
    if (rule && arch_follows_call(code))
        return rule;
    if (!binary_is_intact(table->binary))
        return rule;
    if (in_call && !arch_follows_call(code))
        return arch_code_shape(code) == SHAPE_CONTEXT_START ? &planted_root_rule : &false_return_rule;
    return rule_from_code(table, address, in_call, code);
}

const struct unwind_rule *rule_at_entry(void)
{
    return &frameless_rule;
}

bool rule_is_frameless(const struct unwind_rule *rule)
{
    if (!rule || rule->kind != RULE_STEP || rule->is_signal_frame)
        return false;
    const struct recipe *frame = &rule->frame_address;
    if (frame->kind != RECIPE_REGISTER_PLUS_OFFSET || frame->base != ARCH_SP || frame->offset != ARCH_WORD_SIZE)
        return false;
    for (const struct recipe *recipe = rule->recipes; recipe != rule->recipes + rule->recipe_count; recipe++)
        if (recipe->target == ARCH_PC)
            return recipe->kind == RECIPE_SAVED_AT_OFFSET && recipe->offset == -ARCH_WORD_SIZE;
    return false;
}

const struct go_table *rule_table_go(const struct rule_table *table)
{
    return table->go;
}
