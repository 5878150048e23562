/* Unwinds through generated code: by its table if it has one, else by what its instructions prove, else by the frame
 * pointer where it is known to keep one. */
#include "arch/arch.h"

#include "base/memory.h"
#include "base/os.h"
#include "base/text.h"
#include "record/address_space.h"
#include "record/jit/process.h"
#include <string.h>

enum { LOOSE_WINDOW = 2048 };
/* Memory that nothing describes may be reused at any time, and so may a method's. */
static const u64 TRUSTED_NS = NS_PER_S;

/* What is known of one position. */
struct known_rule {
    const struct unwind_rule *rule;
    bool is_false_return;
    struct simple_rule storage;
};

static void find_runtime(struct jit_process *process, const struct address_space *space)
{
    process->has_looked_for_runtime = true;
    VECTOR_EACH (region, &space->regions) {
        const struct binary *binary = region->image->binary;
        const struct runtime *runtime = !binary           ? NULL
                                        : is_node(binary) ? &v8_runtime
                                                          : runtime_owning(path_base_name(binary->path));
        if (runtime == &jvm_runtime && !process->inspector)
            process->inspector =
                jvm_inspector_create(binary, region->start - region_link_address(region), process->memory);
        process->runtime = process->runtime == &jvm_runtime ? process->runtime : runtime ?: process->runtime;
    }
}

static void prove(struct known_rule *known, const struct code_description *description, const struct buffer *code,
                  size_t offset, bool in_call)
{
    const u8 *bytes = (const u8 *)code->bytes;
    u8 before[ARCH_CODE_BEFORE] = {0};
    if (in_call && offset <= code->size && !description->method_slot) {
        size_t count = MIN(offset, sizeof before);
        memcpy(before + sizeof before - count, bytes + offset - count, count);
        known->is_false_return = !arch_follows_call(before + sizeof before);
    }
    struct frame_proof proof = arch_prove_frame(bytes, code->size, offset, description->follow_options);
    if (proof.basis == FRAME_UNPROVEN && description->keeps_frame_pointer)
        proof.basis = FRAME_BY_POINTER;
    known->rule = rule_from_proof(proof, &known->storage);
    /* An interpreter grows its caller's frame, so the caller's stack pointer is not just above its own. */
    if (description->caller_sp_slot)
        simple_rule_restore(&known->storage, ARCH_SP, description->caller_sp_slot - 2 * ARCH_WORD_SIZE);
}

static struct known_rule *new_rule(struct jit_process *process)
{
    return memset(arena_allocate(&process->storage, sizeof(struct known_rule)), 0, sizeof(struct known_rule));
}

static u64 key_of(const struct frame_position *position)
{
    return position->address << 1 | position->in_call;
}

static const struct known_rule *rule_in_piece(struct jit_process *process, struct code_piece *piece,
                                              const struct frame_position *position)
{
    struct piece_use *use = jit_process_use(process, piece);
    u64 key = use->description.method_slot ? 0 : key_of(position);
    struct known_rule *known = map_get_pointer(&use->rules, key);
    if (known)
        return known;
    map_put_pointer(&use->rules, key, known = new_rule(jit_process_owning(process, piece)));
    known->rule = use->table ? rule_table_find(use->table, position->address, position->in_call) : NULL;
    struct code_description description = use->description;
    description.keeps_frame_pointer |=
        use->code.size && arch_sets_up_frame((const u8 *)use->code.bytes, use->code.size);
    if (!known->rule)
        prove(known, &description, &use->code, position->address + position->in_call - piece->start, position->in_call);
    return known;
}

static const struct known_rule *loose_rule(struct jit_process *process, const struct jit_question *question)
{
    const struct frame_position *position = question->position;
    struct loose_rule {
        struct known_rule known;
        u64 made_at;
    } *loose = map_get_pointer(&process->loose_rules, key_of(position));
    if (loose && excess(question->time, loose->made_at) < TRUSTED_NS)
        return &loose->known;
    loose = loose ?: arena_allocate(&process->storage, sizeof *loose);
    *loose = (struct loose_rule){.made_at = question->time};
    map_put_pointer(&process->loose_rules, key_of(position), loose);
    /* A loop may have to be followed backwards. */
    const struct region *region = vector_find_range(&question->space->regions, position->address);
    u64 address = position->address + position->in_call, start = MAX(excess(address, LOOSE_WINDOW), region->start);
    SCOPED_BUFFER(code);
    read_part(process->memory, start, MIN(address + LOOSE_WINDOW, region->end) - start, &code);
    struct code_description description = {.keeps_frame_pointer = process->runtime == &v8_runtime && position->in_call};
    prove(&loose->known, &description, &code, address - start, position->in_call);
    return &loose->known;
}

static struct interpreted_method *find_method(struct jit_process *process, const struct jit_question *question,
                                              i32 slot)
{
    const struct registers *registers = question->position->registers;
    u64 address;
    if (!process->inspector || !(registers->known >> ARCH_FRAME_POINTER & 1) ||
        !stack_memory_read(question->position->memory, registers->value[ARCH_FRAME_POINTER] + (u64)(i64)slot, &address))
        return NULL;
    struct interpreted_method *method = map_get_pointer(&process->methods, address);
    if (method && excess(question->time, method->checked_at) < TRUSTED_NS)
        return method;
    struct code_description description = {0};
    if (!jvm_inspect_method(process->inspector, address, &description))
        return NULL;
    /* A map gives compiled methods no file, and the two must make one row. */
    if (!process->dumps.count)
        free(TAKE(description.file));
    if (method && text_equals(method->description.name, description.name)) {
        code_description_deinit(&description);
    } else {
        method = vector_push(&process->all_methods, NEW(struct interpreted_method));
        method->description = description;
        map_put_pointer(&process->methods, address, method);
    }
    method->checked_at = question->time;
    return method;
}

/* V8 keeps a part of its generated code in its own file. */
static bool may_be_generated(const struct jit_registry *registry, const struct jit_question *question)
{
    const struct region *region = vector_find_range(&question->space->regions, question->position->address);
    const char *name = path_base_name(region->image->path);
    return !question->is_in_file || map_get(&registry->by_pid, (u64)question->pid) || text_starts_with(name, "node") ||
           runtime_owning(name) == &v8_runtime;
}

/* V8 maps that part a second time, near its other code, and tells of only one copy. Changes `address` to that. */
static struct code_piece *find_in_other_copy(const struct jit_process *process, const struct jit_question *question,
                                             u64 *address)
{
    const struct region *own = vector_find_range(&question->space->regions, *address);
    VECTOR_EACH (region, &question->space->regions) {
        u64 within = *address - own->start + own->offset - region->offset;
        struct code_piece *piece = region != own && region->image == own->image && within < region->end - region->start
                                       ? jit_process_find(process, region->start + within, question->time)
                                       : NULL;
        if (piece) {
            *address = region->start + within;
            return piece;
        }
    }
    return NULL;
}

const struct unwind_rule *jit_registry_look_up(struct jit_registry *registry, const struct jit_question *question,
                                               struct jit_frame *frame)
{
    static const struct unwind_rule false_return = {.kind = RULE_FALSE_RETURN};
    if (!may_be_generated(registry, question))
        return NULL;
    struct jit_process *process = jit_registry_get(registry, question->pid);
    jit_process_open(registry, process);
    if (!process->has_looked_for_runtime)
        find_runtime(process, question->space);
    if (question->time >= process->last_read)
        jit_process_read(registry, process);
    struct frame_position position = *question->position;
    struct code_piece *piece = jit_process_find(process, position.address, question->time);
    if (!piece && question->is_in_file)
        piece = find_in_other_copy(process, question, &position.address);
    if (!piece)
        jit_process_search_dumps(process);
    if (!piece && question->is_in_file && process->runtime != &v8_runtime)
        return NULL;
    const struct known_rule *known = piece ? rule_in_piece(process, piece, &position) : loose_rule(process, question);
    /* A native callee's rule was right, and some runtimes make return addresses up. */
    if (known->is_false_return && question->callee_was_generated)
        return &false_return;
    i32 slot = piece ? jit_process_use(process, piece)->description.method_slot : 0;
    if (piece || !question->is_in_file)
        *frame =
            (struct jit_frame){process, piece, slot ? find_method(process, question, slot) : NULL, position.address};
    return known->rule;
}
