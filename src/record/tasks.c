#include "record/tasks.h"

void task_table_deinit(struct task_table *table)
{
    MAP_EACH (struct task, task, &table->tasks)
        free(task);
    MAP_EACH (struct process, process, &table->processes)
        free(process);
    map_deinit(&table->tasks);
    map_deinit(&table->processes);
}

static struct entity *revise(struct task_table *table, u32 entity)
{
    return builder_revise(&table->collector->builder, TABLE_ENTITIES, entity);
}

static u32 name_of(const struct task_table *table, u32 entity)
{
    return table->collector->profile.entities.items[entity].name;
}

static u32 add_entity(struct task_table *table, struct entity entity, u64 time)
{
    entity.start = collector_time(table->collector, time);
    return builder_append(&table->collector->builder, TABLE_ENTITIES, &entity);
}

static struct process *add_process(struct task_table *table, pid_t pid, u32 name, u32 parent, u64 time)
{
    struct process *process = NEW(struct process);
    process->pid = pid;
    process->entity = add_entity(
        table, (struct entity){.kind = ENTITY_PROCESS, .name = name, .parent = parent, .number = (u32)pid}, time);
    map_put_pointer(&table->processes, (u64)pid, process);
    return process;
}

static struct task *add_thread(struct task_table *table, struct process *process, pid_t tid, u32 name, u64 time)
{
    struct task *task = NEW(struct task);
    task->tid = tid;
    task->process = process;
    task->entity = add_entity(
        table, (struct entity){.kind = ENTITY_THREAD, .name = name, .parent = process->entity, .number = (u32)tid},
        time);
    process->thread_count++;
    map_put_pointer(&table->tasks, (u64)tid, task);
    return task;
}

u64 task_table_end_process(struct task_table *table, pid_t pid, u64 time)
{
    const struct process *process = map_get_pointer(&table->processes, (u64)pid);
    if (!process)
        return 0;
    SCOPED(vector_deinit) VECTOR(struct task *) threads = {0};
    struct task *main_thread = task_table_find(table, pid);
    if (process->thread_count == 1 && main_thread && main_thread->process == process) {
        vector_push(&threads, main_thread);
    } else {
        MAP_EACH (struct task, task, &table->tasks)
            if (task->process == process)
                vector_push(&threads, task);
    }
    u64 credited = process->credited;
    VECTOR_EACH (thread, &threads)
        task_table_end(table, *thread, time);
    return credited;
}

static u32 name_from_proc(struct task_table *table, pid_t tid)
{
    return builder_text(&table->collector->builder, proc_name(tid).text);
}

struct task *task_table_add(struct task_table *table, pid_t pid, pid_t tid, const struct task *creator, u64 time)
{
    u32 name = creator ? name_of(table, creator->entity) : name_from_proc(table, tid);
    u32 parent = creator ? creator->process->entity : 0;
    /* Whatever still has these numbers ended unseen. */
    struct task *former = task_table_find(table, tid);
    if (former)
        task_table_end(table, former, time);
    if (pid == tid && creator) {
        task_table_end_process(table, pid, time);
        jit_registry_fork(&table->collector->images.generated, creator->process->pid, pid, time);
    }

    struct process *process = map_get_pointer(&table->processes, (u64)pid);
    if (!process)
        process = add_process(table, pid,
                              pid == tid && !parent ? name
                              : pid == tid          ? name_of(table, parent)
                                                    : name_from_proc(table, pid),
                              parent, time);
    return add_thread(table, process, tid, name, time);
}

struct task *task_table_get(struct task_table *table, pid_t pid, pid_t tid, u64 time)
{
    struct task *task = task_table_find(table, tid);
    return task && task->process->pid == pid ? task : task_table_add(table, pid, tid, NULL, time);
}

struct task *task_table_exec(struct task_table *table, pid_t pid, const char *name, u64 time)
{
    const struct process *before = map_get_pointer(&table->processes, (u64)pid);
    u32 parent = before ? before->entity : 0, name_id = builder_text(&table->collector->builder, name);
    u64 credited = task_table_end_process(table, pid, time);
    struct process *process = add_process(table, pid, name_id, parent, time);
    process->credited = credited;
    return add_thread(table, process, pid, name_id, time);
}

void task_table_rename(struct task_table *table, struct task *task, const char *name)
{
    u32 id = builder_text(&table->collector->builder, name);
    if (id && id != name_of(table, task->entity))
        revise(table, task->entity)->name = id;
}

void task_table_name_process(struct task_table *table, struct task *task, const char *name)
{
    task_table_rename(table, task, name);
    u32 id = name_of(table, task->entity);
    revise(table, task->process->entity)->name = id;
}

bool task_table_end(struct task_table *table, struct task *task, u64 time)
{
    table->before_end(table, task, time);
    struct process *process = task->process;
    u64 end = collector_time(table->collector, time);
    revise(table, task->entity)->end = end;
    map_remove(&table->tasks, (u64)task->tid);
    free(task);
    if (--process->thread_count)
        return false;
    revise(table, process->entity)->end = end;
    jit_registry_end(table->collector, process->pid, time);
    map_remove(&table->processes, (u64)process->pid);
    free(process);
    return true;
}
