/* A thread's files in /proc. Reading them does not disturb it. Those that are read at every tick stay open. */
#pragma once

#include "arch/system_calls.h"
#include "record/proc.h"

enum thread_file { THREAD_STAT, THREAD_SCHEDSTAT, THREAD_CHILDREN, THREAD_SYSCALL, THREAD_FILE_COUNT };

struct thread_files {
    pid_t pid, tid;
    int descriptors[THREAD_FILE_COUNT];
};

void thread_files_init(struct thread_files *files, pid_t pid, pid_t tid);
/* They open again when they are next read. */
void thread_files_close(struct thread_files *files);

/* Exact while the thread is off its core. On one, `cpu` may be a scheduler tick behind. */
struct thread_times {
    u64 cpu, waited_for_core;
    u64 runs; /* how often it was given a core */
};

/* These are false if the thread is gone or may not be looked at. */
bool thread_read_status(struct thread_files *files, struct proc_status *status);
bool thread_read_times(struct thread_files *files, struct thread_times *times);
bool thread_read_children(struct thread_files *files, id_vector *pids);
/* Only of a blocked thread: its system call (number -1 if none), and of its registers just sp and pc. */
bool thread_read_system_call(struct thread_files *files, struct system_call *call, struct registers *registers);
