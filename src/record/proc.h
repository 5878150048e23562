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

/* A line of /proc/PID/stat. */
struct proc_status {
    struct task_name name;
    char state; /* R for running or ready to, Z for ended, ... */
    bool is_exiting;
    size_t thread_count;
    int core;
    u64 cpu_ns, children_cpu_ns; /* in whole clock ticks; the children are those that it has waited for */
    u64 user_ns, minor_faults, major_faults;
    u64 layout;  /* changes with an exec, and is 0 during one */
    u64 started; /* since the machine did */
};

bool proc_parse_status(const char *line, struct proc_status *status);
bool proc_read_status(pid_t pid, struct proc_status *status);

static inline bool proc_has_ended(const struct proc_status *status)
{
    return (status->state == 'Z' || status->state == 'X') && status->thread_count <= 1;
}

/* The main thread or, if that has ended, another. */
pid_t proc_live_thread(pid_t pid);

/* The number after "KEY:" in /proc/PID/FILE, or 0. */
u64 proc_field(pid_t pid, const char *file, const char *key, int base);

/* When the thread was last on its core, by that core's own clock; 0 if the kernel does not tell. */
u64 proc_last_ran(pid_t tid);
/* Its number in its own pid namespace. */
pid_t proc_inner_pid(pid_t pid);
/* Its effective user. */
uid_t proc_user(pid_t pid);
/* Its own /tmp, or -1. */
int proc_open_temporary_folder(pid_t pid);
/* Whether the process lives, and its memory is closed to us. */
bool proc_is_protected(pid_t pid);
#define PROTECTED_PROCESS "is setuid or otherwise protected"

/* The CPU time of all its threads, past and present; 0 once it has been reaped. */
u64 process_cpu_ns(pid_t pid);
