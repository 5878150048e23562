#include "record/ptrace/thread_files.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "base/os.h"

enum { LONGEST_LINE = 1024 };

void thread_files_init(struct thread_files *files, pid_t pid, pid_t tid)
{
    *files = (struct thread_files){pid, tid};
    for (size_t i = 0; i < THREAD_FILE_COUNT; i++)
        files->descriptors[i] = -1;
}

void thread_files_close(struct thread_files *files)
{
    for (size_t i = 0; i < THREAD_FILE_COUNT; i++)
        close_descriptor(&files->descriptors[i]);
}

/* Returns the length, or -1. */
static ssize_t read_thread_file(struct thread_files *files, enum thread_file file, off_t offset, char *text,
                                size_t size)
{
    static const char *const names[THREAD_FILE_COUNT] = {"stat", "schedstat", "children", "syscall"};
    if (files->descriptors[file] < 0) {
        char path[64];
        snprintf(path, sizeof path, "/proc/%d/task/%d/%s", files->pid, files->tid, names[file]);
        files->descriptors[file] = open(path, O_RDONLY | O_CLOEXEC);
    }
    ssize_t length = pread(files->descriptors[file], text, size - 1, offset);
    text[MAX(length, 0)] = '\0';
    return length;
}

bool thread_read_status(struct thread_files *files, struct proc_status *status)
{
    char line[LONGEST_LINE];
    return read_thread_file(files, THREAD_STAT, 0, line, sizeof line) > 0 && proc_parse_status(line, status);
}

bool thread_read_times(struct thread_files *files, struct thread_times *times)
{
    char line[LONGEST_LINE], *rest = line;
    read_thread_file(files, THREAD_SCHEDSTAT, 0, line, sizeof line);
    times->cpu = strtoull(rest, &rest, 10);
    times->waited_for_core = strtoull(rest, &rest, 10);
    times->runs = strtoull(rest, &rest, 10);
    if (times->runs)
        return true;
    /* It has not run yet, or this kernel keeps no such statistics. Then clock ticks have to do. */
    struct proc_status status;
    if (!thread_read_status(files, &status))
        return false;
    *times = (struct thread_times){.cpu = status.cpu_ns};
    return true;
}

bool thread_read_children(struct thread_files *files, id_vector *pids)
{
    SCOPED_BUFFER(list);
    ssize_t length;
    while ((length = read_thread_file(files, THREAD_CHILDREN, (off_t)list.size, buffer_reserve(&list, LONGEST_LINE),
                                      LONGEST_LINE)) > 0)
        list.size += (size_t)length;
    char *rest = buffer_text(&list);
    for (u32 pid; (pid = (u32)strtoul(rest, &rest, 10));)
        vector_push(pids, pid);
    return length == 0;
}

bool thread_read_system_call(struct thread_files *files, struct system_call *call, struct registers *registers)
{
    char line[LONGEST_LINE], *rest = line;
    read_thread_file(files, THREAD_SYSCALL, 0, line, sizeof line);
    *call = (struct system_call){.number = strtol(line, &rest, 10)};
    if (rest == line)
        return false;
    for (size_t i = 0; call->number >= 0 && i < COUNT_OF(call->arguments); i++)
        call->arguments[i] = strtoull(rest, &rest, 16);
    *registers = (struct registers){.known = 1U << ARCH_SP | 1U << ARCH_PC};
    registers->value[ARCH_SP] = strtoull(rest, &rest, 16);
    registers->value[ARCH_PC] = strtoull(rest, &rest, 16);
    return registers->value[ARCH_PC] != 0;
}
