#include "record/haskell_threads.h"

#include "base/memory.h"

enum { LONGEST_TEXT = 512, DEEPEST = 1024, MOST_CAPABILITIES = 4096 };

struct haskell_process {
    struct ghc_entities entities;
    struct map nodes; /* by the address of a cost-centre stack, which never changes or moves */
};

/* The starts of GHC's CostCentreStack and CostCentre. */
struct remote_stack {
    u64 number, centre, parent;
};

struct remote_centre {
    u64 number, label, module, place;
};

struct ghc_entities *haskell_threads_of(struct haskell_threads *threads, u32 process)
{
    struct haskell_process *known = map_get_pointer(&threads->processes, process);
    if (!known)
        map_put_pointer(&threads->processes, process, known = NEW(struct haskell_process));
    known->entities.process = process;
    return &known->entities;
}

static u32 centre_location(struct builder *builder, struct stack_memory *memory, u64 address)
{
    struct remote_centre centre = {0};
    memory->read(memory, address, &centre, sizeof centre);
    char label[LONGEST_TEXT + 1] = "", module[LONGEST_TEXT + 1] = "", place[LONGEST_TEXT + 1] = "";
    memory->read(memory, centre.label, label, LONGEST_TEXT);
    memory->read(memory, centre.module, module, LONGEST_TEXT);
    memory->read(memory, centre.place, place, LONGEST_TEXT);
    return ghc_centre_location(builder, module, *label ? label : UNKNOWN_NAME, place);
}

static u32 centre_node(struct haskell_process *process, struct builder *builder, struct stack_memory *memory,
                       u64 address)
{
    SCOPED(vector_deinit) VECTOR(struct step { u64 address, centre; }) path = {0};
    for (struct remote_stack stack; address && !map_get(&process->nodes, address); address = stack.parent) {
        if (path.count == DEEPEST || memory->read(memory, address, &stack, sizeof stack) < sizeof stack)
            return builder_node(builder, 0, builder_centre_location(builder, UNKNOWN_NAME, NULL, 0));
        vector_push(&path, (struct step){address, stack.centre});
    }
    u32 node = (u32)map_get(&process->nodes, address);
    while (path.count--)
        map_put(&process->nodes, path.items[path.count].address,
                node = builder_node(builder, node, centre_location(builder, memory, path.items[path.count].centre)));
    return node;
}

struct purpose haskell_threads_purpose(struct haskell_threads *threads, struct builder *builder, u32 process,
                                       const struct haskell_thread *thread, struct stack_memory *memory)
{
    struct ghc_entities *entities = haskell_threads_of(threads, process);
    return (struct purpose){
        centre_node((struct haskell_process *)entities, builder, memory, thread->centres),
        ghc_thread(entities, builder, thread->number),
        thread->capability < MOST_CAPABILITIES ? ghc_capability(entities, builder, thread->capability) : 0};
}

void haskell_threads_deinit(struct haskell_threads *threads)
{
    MAP_EACH (struct haskell_process, process, &threads->processes) {
        ghc_entities_deinit(&process->entities);
        map_deinit(&process->nodes);
        free(process);
    }
    map_deinit(&threads->processes);
}
