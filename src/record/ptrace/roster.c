#include "record/ptrace/roster.h"

struct watched_process *roster_add_process(struct roster *roster, pid_t pid)
{
    clockid_t clock;
    if (clock_getcpuclockid(pid, &clock))
        return NULL;
    struct watched_process *process = NEW(struct watched_process);
    *process = (struct watched_process){.pid = pid, .clock = clock};
    remote_space_init(&process->space, pid);
    vector_push(&roster->processes, process);
    map_put_pointer(&roster->by_pid, (u64)pid, process);
    return process;
}

struct watched_thread *roster_add_thread(struct roster *roster, struct watched_process *process, pid_t tid)
{
    struct watched_thread *thread = NEW(struct watched_thread);
    *thread = (struct watched_thread){.process = process, .tid = tid};
    thread_files_init(&thread->files, process->pid, tid);
    vector_push(&process->threads, thread);
    map_put_pointer(&roster->by_tid, (u64)tid, thread);
    return thread;
}

void roster_remove_thread(struct roster *roster, struct watched_process *process, size_t index)
{
    SCOPED_FREE struct watched_thread *thread = process->threads.items[index];
    vector_swap_remove(&process->threads, index);
    /* Its number may already be another thread's. */
    if (roster_thread(roster, thread->tid) == thread)
        map_remove(&roster->by_tid, (u64)thread->tid);
    thread_files_close(&thread->files);
}

void roster_remove_process(struct roster *roster, size_t index)
{
    SCOPED_FREE struct watched_process *process = roster->processes.items[index];
    vector_swap_remove(&roster->processes, index);
    map_remove(&roster->by_pid, (u64)process->pid);
    while (process->threads.count)
        roster_remove_thread(roster, process, 0);
    vector_deinit(&process->threads);
    remote_space_reset(&process->space);
}

void roster_deinit(struct roster *roster)
{
    while (roster->processes.count)
        roster_remove_process(roster, 0);
    vector_deinit(&roster->processes);
    map_deinit(&roster->by_pid);
    map_deinit(&roster->by_tid);
}
