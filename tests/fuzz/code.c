/* What describes a program's code: ELF and DWARF, Go's tables, unwind tables, instructions and jitdumps. */
#include "arch/frame_proof.h"
#include "base/os.h"
#include "binary/jitdump.h"
#include "binary/traits.h"
#include "fuzz.h"
#include "record/calls/plan.h"
#include "symbolize/hot_code.h"
#include "unwind/go_rules.h"
#include "unwind/haskell_stack.h"
#include "unwind/rule_table.h"

enum { PROBES = 16, MOST_FRAMES = 64 };

struct walk {
    struct frame_visitor visitor;
    struct rule_table *rules;
    size_t frames;
};

static const struct unwind_rule *visit_frame(struct frame_visitor *visitor, struct frame_position position)
{
    struct walk *walk = (struct walk *)visitor;
    return walk->frames++ < MOST_FRAMES ? rule_table_find(walk->rules, position.address, position.in_call) : NULL;
}

/* Every register but the program counter points into the stack. */
static struct registers registers_at(u64 address, const struct stack_memory *memory)
{
    struct registers registers = {.known = UINT32_MAX};
    for (size_t i = 0; i < ARCH_REGISTER_COUNT; i++)
        registers.value[i] = memory->start + i * sizeof(u64);
    registers.value[ARCH_PC] = address;
    return registers;
}

static void walk_from(struct rule_table *rules, u64 address, struct cursor stack)
{
    struct stack_memory memory = {0x10000, stack.at, stack.left};
    struct registers registers = registers_at(address, &memory);
    unwind_stack(&registers, &memory, &(struct walk){{visit_frame}, rules}.visitor);
}

static void name_and_unwind(const struct binary *binary, struct cursor stack)
{
    SCOPED(profile_deinit) struct profile profile;
    profile_init(&profile);
    SCOPED(builder_deinit) struct builder builder;
    builder_init(&builder, &profile);
    u32 module = builder_append(&builder, TABLE_MODULES, &(struct module){builder_text(&builder, "input")});
    struct module_names *names = module_names_create(module, binary, &(struct debug_search){0});
    struct rule_table *rules = rule_table_create(binary);
    VECTOR_EACH (segment, &binary->segments) {
        for (u64 i = 0; (segment->p_flags & PF_X) && segment - binary->segments.items < PROBES && i < PROBES; i++) {
            u64 address = segment->p_vaddr + segment->p_memsz / PROBES * i;
            module_names_look_up(names, address);
            u32 location = builder_append(&builder, TABLE_LOCATIONS,
                                          &(struct location){address, module, module_names_store(names, &builder)});
            if (i == PROBES / 2)
                store_hot_code(names, binary, location, &builder);
            walk_from(rules, address, stack);
        }
    }
    rule_table_destroy(rules);
    module_names_destroy(names);
    require_success(profile_validate(&profile));
}

void fuzz_elf(const struct fuzz_target *target, struct cursor input)
{
    (void)target;
    struct image image = {.kind = MODULE_FILE, .binary = binary_from_memory(input.at, input.left, "input")};
    if (!image.binary)
        return;
    name_and_unwind(image.binary, input);
    binary_has_words(image.binary, "words");
    haskell_entry_before(image.binary, 0, image.binary->entry);
    SCOPED(image_catalog_deinit) struct image_catalog catalog;
    image_catalog_init(&catalog);
    call_plan_destroy(call_plan_create(&catalog, &image, true));
    binary_destroy(image.binary);
}

/* A program whose code, data and table of functions are all the input. */
static struct binary *go_program_of(struct cursor table, u64 address)
{
    static const char names[] = "\0.gopclntab\0.go.buildinfo";
    struct file {
        Elf64_Ehdr header;
        Elf64_Phdr segment;
        Elf64_Shdr sections[4];
        char names[32];
    } file = {
        {{ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
         ET_EXEC,
         ARCH_ELF_MACHINE,
         EV_CURRENT,
         address,
         offsetof(struct file, segment),
         offsetof(struct file, sections),
         0,
         sizeof file.header,
         sizeof file.segment,
         1,
         sizeof *file.sections,
         COUNT_OF(file.sections),
         1},
        {PT_LOAD, PF_R | PF_X, sizeof file, address, address, table.left, MIB},
        {{0},
         {0, SHT_STRTAB, .sh_offset = offsetof(struct file, names), .sh_size = sizeof names},
         {1, SHT_PROGBITS, SHF_ALLOC | SHF_WRITE, address, sizeof file, table.left},
         {sizeof "\0.gopclntab", SHT_PROGBITS, SHF_ALLOC, address, sizeof file, 1}},
    };
    memcpy(file.names, names, sizeof names);
    SCOPED_BUFFER(bytes);
    buffer_add(&bytes, &file, sizeof file);
    buffer_add(&bytes, table.at, table.left);
    return binary_from_memory(bytes.bytes, bytes.size, "input");
}

void fuzz_go_table(const struct fuzz_target *target, struct cursor input)
{
    (void)target;
    const u64 start = 0x1000;
    struct binary *binary = go_program_of(input, start);
    struct go_table *table = go_table_create(binary);
    SCOPED(vector_deinit) source_frame_vector frames = {0};
    struct stack_memory memory = {start, input.at, input.left};
    struct go_function function;
    for (u64 address = start; table && address < start + 8 * (u64)PROBES; address += 8) {
        if (!go_table_find(table, address, &function))
            continue;
        go_table_frames(table, &function, address, &frames);
        struct simple_rule storage;
        struct registers registers = registers_at(address, &memory);
        go_rule(table, &function, address, &storage);
        go_find_caller(table, address, &(struct frame_position){address, true, &registers, &memory}, &storage);
    }
    go_table_destroy(table);
    binary_destroy(binary);
}

struct haskell_tables {
    struct haskell_code code;
    struct stack_memory *memory;
};

static size_t read_memory(struct stack_memory *memory, u64 address, void *bytes, size_t size)
{
    size = MIN(size, excess(memory->size, address));
    if (size)
        memcpy(bytes, memory->bytes + address, size);
    return size;
}

static bool find_haskell_table(struct haskell_code *code, u64 address, struct haskell_info *info, bool *is_plumbing)
{
    *is_plumbing = address % 3 == 0;
    return read_memory(((struct haskell_tables *)code)->memory, address - sizeof *info, info, sizeof *info) ==
           sizeof *info;
}

/* The input is an .eh_frame, and also the code and all memory. */
void fuzz_unwinding(const struct fuzz_target *target, struct cursor input)
{
    (void)target;
    struct rule_table *rules = rule_table_create_for_generated(input, 0x1000);
    for (u64 i = 0; i < PROBES; i++) {
        if (rules)
            walk_from(rules, i * 4, input);
        arch_prove_frame(input.at, input.left, input.left / PROBES * i, i % 4);
    }
    rule_table_destroy(rules);
    arch_sets_up_frame(input.at, input.left);

    struct stack_memory memory = {0, input.at, input.left, .read = read_memory};
    struct registers registers = registers_at(0, &memory);
    SCOPED(vector_deinit) address_vector returns = {0};
    unwind_haskell(&registers, &memory, &(struct haskell_tables){{find_haskell_table}, &memory}.code, &returns,
                   &(struct haskell_thread){0});
}

void fuzz_jitdump(const struct fuzz_target *target, struct cursor input)
{
    (void)target;
    SCOPED_DESCRIPTOR int descriptor = descriptor_with(input);
    SCOPED(code_table_deinit) struct code_table table = {0};
    jitdump_read(&(struct jitdump){descriptor}, NS_PER_S, &table);
    SCOPED_BUFFER(storage);
    SCOPED(vector_deinit) position_vector positions = {0};
    /* Any word of the file may be an address. */
    for (struct cursor words = input; words.left; cursor_u32(&words)) {
        struct cursor word = words;
        u64 address = cursor_u64(&word) + 1;
        struct code_piece *piece = code_table_find(&table, address, words.left % 8 ? 100 : NS_PER_S);
        if (!piece)
            continue;
        positions.count = 0;
        jitdump_find_positions(code_table_fullest(&table, piece), address, &storage, &positions);
        jitdump_unwind_table(piece, &storage, &address);
    }
}
