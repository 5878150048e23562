#include "record/calls/absentees.h"

#include <unistd.h>

#include "base/os.h"
#include "base/text.h"
#include "record/calls/plan.h"

enum { MOST_NAMED = 5 };

const char *obstacle_to_loading(const struct binary *program)
{
    const struct stat *status = &program->status;
    if (((status->st_mode & S_ISUID) && status->st_uid != getuid()) ||
        ((status->st_mode & S_ISGID) && status->st_gid != getgid()))
        return "is setuid or setgid, so the loader refuses it spent's library";
    const char *obstacle = obstacle_to_counting(program);
    if (obstacle || program->has_interpreter || text_starts_with(path_base_name(program->path), "ld-"))
        return obstacle;
    return "is linked statically, so it cannot load spent's library";
}

void note_uncounted(struct collector *collector, const char *name, const char *obstacle)
{
    builder_note(&collector->builder, NOTE_WARNING, "%s %s. It is sampled, but its calls are not counted.", name,
                 obstacle);
}

/* The files that a process's stacks touched may tell. */
static const char *find_obstacle(struct collector *collector, u32 process)
{
    SCOPED(map_deinit) struct map modules = {0};
    EACH_ROW (mapping, &collector->profile.mappings)
        if (mapping->process == process)
            map_put(&modules, mapping->module, 1);
    SCOPED_LOCK(&collector->images.lock);
    MAP_EACH (struct image, image, &collector->images.by_path) {
        const struct binary *binary =
            image->kind == MODULE_FILE && map_get(&modules, image->module) ? image->binary : NULL;
        if (binary && binary->entry && !strstr(path_base_name(image->path), ".so") && obstacle_to_loading(binary))
            return obstacle_to_loading(binary);
    }
    return "did not load spent's library: it is static or setuid, or was started without LD_AUDIT or in a sandbox";
}

/* A forked child counts on in its parent's records. */
static bool is_new_program(const struct profile *profile, const struct entity *process, pid_t command)
{
    const struct entity *parent = &profile->entities.items[process->parent];
    return process->parent ? parent->number == process->number : process->number == (u32)command;
}

void note_absentees(struct collector *collector, const struct map *greetings, pid_t command)
{
    const struct profile *profile = &collector->profile;
    SCOPED(map_deinit) struct map programs = {0}, names = {0};
    EACH_ROW (entity, &profile->entities) {
        if (entity->kind != ENTITY_PROCESS || !is_new_program(profile, entity, command))
            continue;
        map_put(&programs, entity->number, map_get(&programs, entity->number) + 1);
        if (map_get(&programs, entity->number) <= map_get(greetings, entity->number) || map_get(&names, entity->name))
            continue;
        map_put(&names, entity->name, 1);
        if (names.count <= MOST_NAMED)
            note_uncounted(collector, profile_text(profile, entity->name),
                           find_obstacle(collector, ROW_ID(entity, &profile->entities)));
    }
    if (names.count > MOST_NAMED)
        builder_note(&collector->builder, NOTE_WARNING, "The calls of %zu more programs are not counted.",
                     names.count - MOST_NAMED);
}
