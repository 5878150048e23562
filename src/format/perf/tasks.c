#include "format/perf/tasks.h"

#include "base/text.h"

#define KERNEL_NAME "[kernel.kallsyms]"
enum { MISC_MAPPING_HAS_BUILD_ID = 1 << 14 };

struct perf_task *perf_tasks_find(struct perf_tasks *tasks, u32 id)
{
    struct perf_task *task = map_get_pointer(&tasks->by_id, id);
    if (!task) {
        task = NEW(struct perf_task);
        task->name = id ? NULL : "swapper";
        map_put_pointer(&tasks->by_id, id, task);
    }
    return task;
}

static void read_identity(u16 misc, struct cursor *body, struct perf_file_identity *identity)
{
    if (misc & MISC_MAPPING_HAS_BUILD_ID) {
        u8 size = (u8)cursor_u32(body);
        const u8 *id = cursor_take(body, BUILD_ID_ROOM);
        if (id)
            identity->id = build_id_of(id, MIN(size, BUILD_ID_ROOM));
    } else {
        cursor_u64(body);
        identity->inode = cursor_u64(body);
        identity->generation = cursor_u64(body);
    }
    cursor_u64(body);
}

static void follow_mapping(struct perf_tasks *tasks, const struct perf_event_header *header, struct cursor body)
{
    u32 pid = (u32)cursor_u64(&body);
    struct perf_mapping mapping = {cursor_u64(&body)};
    if (__builtin_add_overflow(mapping.start, cursor_u64(&body), &mapping.end))
        mapping.end = UINT64_MAX;
    mapping.offset = cursor_u64(&body);
    struct perf_file_identity identity = {.is_kernel = (header->misc & PERF_RECORD_MISC_CPUMODE_MASK) ==
                                                       PERF_RECORD_MISC_KERNEL};
    if (header->type == PERF_RECORD_MMAP2)
        read_identity(header->misc, &body, &identity);
    const char *path = cursor_text(&body);
    if (body.overrun || (header->misc & PERF_RECORD_MISC_MMAP_DATA))
        return;
    bool is_core = identity.is_kernel && text_starts_with(path, KERNEL_NAME);
    identity.path = is_core ? KERNEL_NAME : path;
    mapping.object = perf_code_object(tasks->code, &identity);
    if (is_core)
        perf_object_set_anchor(mapping.object, path + strlen(KERNEL_NAME), mapping.offset);
    if (identity.is_kernel)
        mapping.offset = mapping.start;
    struct perf_task *task = identity.is_kernel ? &tasks->kernel : perf_tasks_find(tasks, pid);
    vector_push(&task->mappings, mapping);
}

static void follow_fork(struct perf_tasks *tasks, u16 misc, struct cursor body)
{
    u32 pid = cursor_u32(&body), parent_pid = cursor_u32(&body), tid = cursor_u32(&body),
        parent_tid = cursor_u32(&body);
    struct perf_task *child = perf_tasks_find(tasks, tid), *parent = perf_tasks_find(tasks, parent_pid);
    child->name = perf_tasks_find(tasks, parent_tid)->name ?: child->name;
    child->context = 0;
    /* perf makes up such a record, with this flag, for a process that was running already. */
    if (pid != tid || child == parent || (misc & PERF_RECORD_MISC_FORK_EXEC))
        return;
    child->mappings.count = 0;
    VECTOR_EACH (mapping, &parent->mappings)
        vector_push(&child->mappings, *mapping);
}

void perf_tasks_follow(struct perf_tasks *tasks, const struct perf_event_header *header, struct cursor body)
{
    if (header->type == PERF_RECORD_MMAP || header->type == PERF_RECORD_MMAP2) {
        follow_mapping(tasks, header, body);
    } else if (header->type == PERF_RECORD_FORK) {
        follow_fork(tasks, header->misc, body);
    } else if (header->type == PERF_RECORD_COMM) {
        struct perf_task *task = perf_tasks_find(tasks, (u32)(cursor_u64(&body) >> 32));
        task->name = cursor_text(&body);
        task->context = 0;
        if (header->misc & PERF_RECORD_MISC_COMM_EXEC)
            vector_deinit(&task->mappings);
    }
}

u32 perf_tasks_context(struct perf_tasks *tasks, u32 pid, u32 tid)
{
    struct perf_task *task = perf_tasks_find(tasks, tid);
    if (!task->context) {
        struct builder *builder = tasks->code->builder;
        struct context context =
            imported_context(builder, perf_tasks_find(tasks, pid)->name ?: "", pid, task->name ?: "", tid);
        task->context = builder_intern(builder, TABLE_CONTEXTS, &context);
    }
    return task->context;
}

const struct perf_mapping *perf_task_mapping(const struct perf_task *task, u64 address)
{
    for (size_t i = task->mappings.count; i--;)
        if (address >= task->mappings.items[i].start && address < task->mappings.items[i].end)
            return &task->mappings.items[i];
    return NULL;
}

void perf_tasks_deinit(struct perf_tasks *tasks)
{
    MAP_EACH (struct perf_task, task, &tasks->by_id) {
        vector_deinit(&task->mappings);
        free(task);
    }
    map_deinit(&tasks->by_id);
    vector_deinit(&tasks->kernel.mappings);
}
