#include "record/jit/registry.h"

#include <string.h>

#include "base/memory.h"
#include "base/os.h"
#include "base/text.h"
#include "record/collector.h"
#include "record/jit/process.h"

void jit_registry_init(struct jit_registry *registry)
{
    *registry = (struct jit_registry){PTHREAD_MUTEX_INITIALIZER, .started = clock_ns(CLOCK_REALTIME)};
}

static void empty(struct jit_process *process)
{
    close_descriptor(&process->memory);
    close_descriptor(&process->temporary_folder);
    close_descriptor(&process->map.descriptor);
    VECTOR_EACH (dump, &process->dumps)
        close_descriptor(&dump->reader.descriptor);
    VECTOR_EACH (use, &process->uses) {
        code_description_deinit(&(*use)->description);
        buffer_deinit(&(*use)->code);
        rule_table_destroy((*use)->table);
        map_deinit(&(*use)->rules);
        free(*use);
    }
    VECTOR_EACH (method, &process->all_methods) {
        code_description_deinit(&(*method)->description);
        free(*method);
    }
    vector_deinit(&process->dumps);
    vector_deinit(&process->uses);
    vector_deinit(&process->all_methods);
    vector_deinit(&process->sightings);
    code_table_deinit(&process->code);
    arena_deinit(&process->storage);
    map_deinit(&process->loose_rules);
    map_deinit(&process->methods);
    map_deinit(&process->sighting_numbers);
    free(TAKE(process->inspector));
}

void jit_registry_deinit(struct jit_registry *registry)
{
    VECTOR_EACH (process, &registry->all) {
        empty(*process);
        free(*process);
    }
    vector_deinit(&registry->all);
    map_deinit(&registry->by_pid);
    text_vector_deinit(&registry->warnings);
}

struct jit_process *jit_registry_get(struct jit_registry *registry, pid_t pid)
{
    struct jit_process *process = map_get_pointer(&registry->by_pid, (u64)pid);
    if (process)
        return process;
    process = vector_push(&registry->all, NEW(struct jit_process));
    *process = (struct jit_process){pid, .holders = 1, .memory = -1, .temporary_folder = -1, .map.descriptor = -1};
    map_put_pointer(&registry->by_pid, (u64)pid, process);
    return process;
}

bool is_jitdump_path(const char *path)
{
    const char *name = path_base_name(path);
    return (text_starts_with(name, "jit-") || text_starts_with(name, "memfd:jit-")) && strstr(name, ".dump");
}

void jit_registry_offer_dump(struct jit_registry *registry, const struct mapped_code *code)
{
    pid_t pid = (pid_t)proc_field(code->pid, "status", "Tgid", 10) ?: code->pid;
    SCOPED_LOCK(&registry->lock);
    jit_process_add_dump(jit_registry_get(registry, pid), code);
}

void jit_registry_add(struct jit_registry *registry, pid_t pid, struct code_piece piece)
{
    SCOPED_LOCK(&registry->lock);
    struct jit_process *process = jit_registry_get(registry, pid);
    code_table_add(&process->code, piece);
    process->told_at = piece.since;
    process->has_late_news = true;
}

void jit_registry_move(struct jit_registry *registry, pid_t pid, u64 old_address, u64 new_address, u64 time)
{
    SCOPED_LOCK(&registry->lock);
    struct jit_process *process = jit_registry_get(registry, pid);
    code_table_move(&process->code, old_address, new_address, &(struct code_piece){.since = time});
    process->has_late_news = true;
}

void jit_registry_fork(struct jit_registry *registry, pid_t parent, pid_t child, u64 time)
{
    SCOPED_LOCK(&registry->lock);
    struct jit_process *elder = map_get_pointer(&registry->by_pid, (u64)parent);
    if (!elder || map_get(&registry->by_pid, (u64)child))
        return;
    struct jit_process *process = jit_registry_get(registry, child);
    process->parent = elder;
    process->forked_at = time;
    elder->holders++;
}

static void end_process(struct collector *collector, struct jit_process *process)
{
    struct jit_registry *registry = &collector->images.generated;
    if (process->sightings.count) {
        jit_process_read(registry, process);
        jit_process_revise(collector, process);
    }
    if (process->code.full_since)
        builder_note(&collector->builder, NOTE_WARNING,
                     "Process %d generated over 16 million pieces of code, so the rest has no names.", process->pid);
    process->has_ended = true;
    map_remove(&registry->by_pid, (u64)process->pid);
    for (; process && !--process->holders; process = process->parent)
        empty(process);
}

void jit_registry_end(struct collector *collector, pid_t pid, u64 time)
{
    struct jit_registry *registry = &collector->images.generated;
    SCOPED_LOCK(&registry->lock);
    struct jit_process *process = map_get_pointer(&registry->by_pid, (u64)pid);
    /* The end of what it was before an exec may be heard of after what it has told since. */
    if (process && process->told_at <= time)
        end_process(collector, process);
}

void jit_registry_end_all(struct collector *collector)
{
    struct jit_registry *registry = &collector->images.generated;
    SCOPED_LOCK(&registry->lock);
    VECTOR_EACH (process, &registry->all)
        if (!(*process)->has_ended)
            end_process(collector, *process);
    VECTOR_EACH (warning, &registry->warnings)
        builder_note(&collector->builder, NOTE_WARNING, "%s", *warning);
}
