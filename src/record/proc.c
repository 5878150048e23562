#include "record/proc.h"

#include <dirent.h>
#include <stdio.h>

#include "base/os.h"
#include "base/text.h"

bool proc_read(pid_t pid, const char *name, struct buffer *content)
{
    char path[96];
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return read_file(path, content) == 0 && content->size;
}

/* start-end permissions offset device inode path */
static bool parse_mapping(char *line, struct mapped_code *code)
{
    char *fields[5];
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (!(fields[i] = strsep(&line, " ")))
            return false;
    char *dash;
    code->start = strtoull(fields[0], &dash, 16);
    code->end = *dash ? strtoull(dash + 1, NULL, 16) : 0;
    code->offset = strtoull(fields[2], NULL, 16);
    code->inode = strtoull(fields[4], NULL, 10);
    code->path = line ? line + strspn(line, " ") : "";
    return strchr(fields[1], 'x') && code->start < code->end;
}

bool proc_each_mapping(pid_t pid, void (*visit)(void *argument, const struct mapped_code *code), void *argument)
{
    SCOPED_BUFFER(content);
    if (!proc_read(pid, "maps", &content))
        return false;
    struct mapped_code code = {.pid = pid, .unix_time = clock_ns(CLOCK_REALTIME)};
    for (char *rest = buffer_text(&content), *line; (line = strsep(&rest, "\n"));)
        if (parse_mapping(line, &code))
            visit(argument, &code);
    return true;
}

void proc_list(pid_t pid, const char *folder, id_vector *numbers)
{
    SCOPED_FREE char *path = format_text("/proc/%d/%s", pid, folder);
    DIR *listing = opendir(path);
    if (!listing)
        return;
    u64 number;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (parse_unsigned(entry->d_name, &number))
            vector_push(numbers, (u32)number);
    closedir(listing);
}

struct task_name proc_name(pid_t tid)
{
    struct task_name name = {{0}};
    SCOPED_BUFFER(content);
    if (proc_read(tid, "comm", &content))
        memcpy(name.text, content.bytes, MIN(content.size - 1, sizeof name.text - 1));
    return name;
}

u64 process_cpu_ns(pid_t pid)
{
    clockid_t clock;
    return clock_getcpuclockid(pid, &clock) ? 0 : clock_ns(clock);
}
