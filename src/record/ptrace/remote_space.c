#include "record/ptrace/remote_space.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>

#include "arch/system_calls.h"
#include "base/os.h"

/* struct procmap_query of Linux 6.11, which older headers lack. */
struct map_query {
    u64 size, flags, address;
    u64 start, end, permissions, page_size, offset, inode;
    u32 device_major, device_minor, name_size, build_id_size;
    u64 name, build_id;
};
#define MAP_QUERY _IOWR('f', 17, struct map_query)
enum { QUERY_EXECUTABLE = 4 };

void remote_space_init(struct remote_space *space, pid_t pid)
{
    *space = (struct remote_space){.pid = pid, .maps = -1};
}

void remote_space_reset(struct remote_space *space)
{
    address_space_deinit(&space->space);
    close_descriptor(&space->maps);
}

bool remote_space_refresh(struct remote_space *space, struct image_catalog *catalog, pid_t tid, u64 time)
{
    /* An open file stays with the memory from before an exec. */
    SCOPED_FREE char *path = format_text("/proc/%d/maps", tid);
    close_descriptor(&space->maps);
    space->maps = open(path, O_RDONLY | O_CLOEXEC);
    if (address_space_read(&space->space, catalog, tid, time))
        return true;
    address_space_deinit(&space->space);
    return false;
}

u64 remote_space_spare_code(const struct remote_space *space)
{
    VECTOR_EACH (region, &space->space.regions) {
        const struct binary *vdso = region->image->kind == MODULE_VDSO ? region->image->binary : NULL;
        if (vdso && (u64)vdso->status.st_size + ARCH_CONTINUATION_SIZE <= region->end - region->start)
            return region->end - ARCH_CONTINUATION_SIZE;
    }
    return 0;
}

void remote_unwinder_init(struct remote_unwinder *unwinder, struct image_catalog *catalog)
{
    *unwinder = (struct remote_unwinder){.catalog = catalog};
    stack_walker_init(&unwinder->walker, catalog);
}

void remote_unwinder_deinit(struct remote_unwinder *unwinder)
{
    stack_walker_deinit(&unwinder->walker);
    remote_memory_deinit(&unwinder->memory);
}

enum verdict { MAP_HOLDS, MAP_CHANGED, MAP_UNKNOWN };

static enum verdict query_region(int maps, const struct region *region)
{
    struct map_query query = {sizeof query, QUERY_EXECUTABLE, region->start};
    if (ioctl(maps, MAP_QUERY, &query))
        return errno == ENOENT || errno == ESRCH ? MAP_CHANGED : MAP_UNKNOWN;
    if (region->image->kind != MODULE_FILE)
        return query.inode ? MAP_UNKNOWN : MAP_HOLDS;
    bool is_same_place = query.start - query.offset == region->start - region->offset && query.end >= region->end;
    return is_same_place && (u32)query.inode == (u32)region->image->inode ? MAP_HOLDS : MAP_CHANGED;
}

static enum verdict query_stack(const struct remote_space *space, const struct stack *stack)
{
    enum verdict verdict = stack->left_known_code ? MAP_CHANGED : MAP_HOLDS;
    for (size_t i = 0; verdict == MAP_HOLDS && i < stack->regions.count; i++)
        verdict = query_region(space->maps, stack->regions.items[i]);
    return verdict;
}

static void walk(struct remote_unwinder *unwinder, struct remote_space *space, struct registers registers, u64 time)
{
    u64 spare_code = remote_space_spare_code(space), pc_slot, sp;
    if (spare_code && arch_is_continuing(&registers, spare_code, &pc_slot, &sp) &&
        stack_memory_read(&unwinder->memory.window, pc_slot, &registers.value[ARCH_PC]))
        registers.value[ARCH_SP] = sp;
    stack_walker_begin(&unwinder->walker, time);
    stack_walker_unwind(&unwinder->walker, space->pid, &space->space, &registers, &unwinder->memory.window);
}

void remote_unwind_rehearse(struct remote_unwinder *unwinder, const struct remote_space *space, pid_t tid, u64 sp)
{
    remote_memory_begin(&unwinder->memory, tid);
    stack_memory_read(&unwinder->memory.window, sp, &(u64){0});
    if (space->space.regions.count)
        query_region(space->maps, space->space.regions.items);
}

void remote_unwind(struct remote_unwinder *unwinder, struct remote_space *space, pid_t tid, struct registers registers,
                   u64 time)
{
    remote_memory_begin(&unwinder->memory, tid);
    walk(unwinder, space, registers, time);
    enum verdict verdict = query_stack(space, &unwinder->walker.stack);
    /* An older kernel can only list the whole map, which takes too long to do while the thread waits. */
    if (verdict == MAP_UNKNOWN && time < space->restless_until)
        verdict = MAP_CHANGED;
    unwinder->must_confirm = verdict == MAP_UNKNOWN;
    if (verdict == MAP_CHANGED) {
        remote_space_refresh(space, unwinder->catalog, tid, time);
        walk(unwinder, space, registers, time);
    }
}

bool remote_unwind_confirm(struct remote_unwinder *unwinder, struct remote_space *space, pid_t tid, u64 time)
{
    if (!unwinder->must_confirm)
        return true;
    SCOPED(address_space_deinit) struct address_space now = {0};
    bool holds = address_space_read(&now, unwinder->catalog, tid, time);
    VECTOR_EACH (used, &unwinder->walker.stack.regions)
        holds = holds && region_continues(vector_find_range(&now.regions, (*used)->start), *used);
    if (!holds) {
        space->restless_until = time + NS_PER_S;
        remote_space_refresh(space, unwinder->catalog, tid, time);
    }
    return holds;
}
