/* What /proc says about a process. A process may end at any moment, so absence is a normal answer. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "binary/binary.h"

/* Executable memory, as the kernel announces it. */
struct mapped_code {
    pid_t pid;
    u64 start, end, offset;
    const char *path;
    /* What tells this file from a later one at the same path: its build id, or else its inode and the time. */
    struct build_id build_id;
    u64 inode, unix_time;
};

/* Adds /proc/PID/NAME to `content`. */
bool proc_read(pid_t pid, const char *name, struct buffer *content);
/* Calls `visit` for each executable mapping; false if they cannot be read. */
bool proc_each_mapping(pid_t pid, void (*visit)(void *argument, const struct mapped_code *code), void *argument);
/* The numbers in a folder such as "task" or "fd". */
void proc_list(pid_t pid, const char *folder, id_vector *numbers);

struct task_name {
    char text[64];
};
/* Empty if the thread is gone. */
struct task_name proc_name(pid_t tid);
/* The CPU time of all its threads, past and present; 0 once it has been reaped. */
u64 process_cpu_ns(pid_t pid);
