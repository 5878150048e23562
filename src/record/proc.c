#include "record/proc.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>

#include <stdio.h>
#include <unistd.h>

#include "base/hash.h"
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

/* Fields as proc(5) numbers them. */
enum {
    STAT_FLAGS = 9,
    STAT_MINOR_FAULTS,
    STAT_MAJOR_FAULTS = 12,
    STAT_USER_TIME = 14,
    STAT_SYSTEM_TIME,
    STAT_CHILDREN_USER_TIME,
    STAT_CHILDREN_SYSTEM_TIME,
    STAT_THREADS = 20,
    STAT_STARTED = 22,
    STAT_CODE_START = 26,
    STAT_CODE_END,
    STAT_STACK_START,
    STAT_CORE = 39,
    FLAG_EXITING = 4,
};

bool proc_parse_status(const char *line, struct proc_status *status)
{
    /* The name may hold anything, brackets too. */
    const char *open = strchr(line, '('), *close = strrchr(line, ')');
    if (!open || !close || close < open || strlen(close) < strlen(") R "))
        return false;
    u64 fields[STAT_CORE + 1] = {0}, tick_ns = NS_PER_S / (u64)sysconf(_SC_CLK_TCK);
    char *rest = (char *)close + strlen(") R");
    for (size_t i = 4; i < COUNT_OF(fields); i++)
        fields[i] = strtoull(rest, &rest, 10);
    bool has_layout = fields[STAT_CODE_START] && fields[STAT_CODE_END];
    *status = (struct proc_status){
        .state = close[2],
        .is_exiting = fields[STAT_FLAGS] & FLAG_EXITING,
        .thread_count = MAX(fields[STAT_THREADS], 1),
        .core = (int)fields[STAT_CORE],
        .cpu_ns = (fields[STAT_USER_TIME] + fields[STAT_SYSTEM_TIME]) * tick_ns,
        .children_cpu_ns = (fields[STAT_CHILDREN_USER_TIME] + fields[STAT_CHILDREN_SYSTEM_TIME]) * tick_ns,
        .user_ns = fields[STAT_USER_TIME] * tick_ns,
        .minor_faults = fields[STAT_MINOR_FAULTS],
        .major_faults = fields[STAT_MAJOR_FAULTS],
        .started = fields[STAT_STARTED] * tick_ns,
        .layout = has_layout ? hash_bytes(&fields[STAT_CODE_START], 3 * sizeof(u64)) | 1 : 0,
    };
    memcpy(status->name.text, open + 1, MIN((size_t)(close - open - 1), sizeof status->name.text - 1));
    return true;
}

bool proc_read_status(pid_t pid, struct proc_status *status)
{
    SCOPED_BUFFER(content);
    return proc_read(pid, "stat", &content) && proc_parse_status(buffer_text(&content), status);
}

pid_t proc_live_thread(pid_t pid)
{
    SCOPED(vector_deinit) id_vector tids = {0};
    proc_list(pid, "task", &tids);
    struct proc_status status;
    VECTOR_EACH (tid, &tids)
        if (proc_read_status((pid_t)*tid, &status) && !status.is_exiting)
            return (pid_t)*tid;
    return pid;
}

/* What follows "KEY:" on its line, or "". */
static char *find_field(pid_t pid, const char *file, const char *key, struct buffer *content)
{
    buffer_add_char(content, '\n');
    proc_read(pid, file, content);
    SCOPED_FREE char *label = format_text("\n%s:", key);
    char *found = strstr(buffer_text(content), label),
         *rest = found ? found + strlen(label) : content->bytes + content->size;
    return strsep(&rest, "\n");
}

u64 proc_field(pid_t pid, const char *file, const char *key, int base)
{
    SCOPED_BUFFER(content);
    return strtoull(find_field(pid, file, key, &content), NULL, base);
}

u64 proc_last_ran(pid_t tid)
{
    SCOPED_BUFFER(content);
    proc_read(tid, "sched", &content);
    const char *line = strstr(buffer_text(&content), "\nse.exec_start"), *colon = line ? strchr(line, ':') : NULL;
    if (!colon)
        return 0;
    char *point;
    u64 milliseconds = strtoull(colon + 1, &point, 10);
    return *point == '.' ? milliseconds * NS_PER_MS + strtoull(point + 1, NULL, 10) : 0;
}

pid_t proc_inner_pid(pid_t pid)
{
    SCOPED_BUFFER(content);
    const char *last = strrchr(find_field(pid, "status", "NSpid", &content), '\t');
    return last ? (pid_t)strtol(last, NULL, 10) : pid;
}

uid_t proc_user(pid_t pid)
{
    SCOPED_BUFFER(content);
    char *ids = find_field(pid, "status", "Uid", &content);
    strtoul(ids, &ids, 10);
    return (uid_t)strtoul(ids, NULL, 10);
}

int proc_open_temporary_folder(pid_t pid)
{
    SCOPED_FREE char *path = format_text("/proc/%d/root/tmp", pid);
    return open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

bool proc_is_protected(pid_t pid)
{
    SCOPED_FREE char *path = format_text("/proc/%d/mem", pid);
    SCOPED_DESCRIPTOR int memory = open(path, O_RDONLY | O_CLOEXEC);
    struct proc_status status;
    return memory < 0 && errno == EACCES && proc_read_status(pid, &status) && !status.is_exiting;
}
