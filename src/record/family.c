#include "record/family.h"

#include <sys/resource.h>

#include "base/os.h"
#include "record/ptrace/thread_files.h"

enum { MOST_SHOWN = 3 };

static u64 reaped_cpu(void)
{
    struct rusage usage = {0};
    getrusage(RUSAGE_CHILDREN, &usage);
    return timeval_ns(usage.ru_utime) + timeval_ns(usage.ru_stime);
}

static u64 cpu_of(pid_t pid, bool with_children)
{
    struct proc_status status;
    return proc_read_status(pid, &status) ? process_cpu_ns(pid) + (with_children ? status.children_cpu_ns : 0) : 0;
}

/* Adds "2 child processes still running (sh 71, cc 74)", unless none of them is. */
static void describe_running(const id_vector *pids, struct buffer *text)
{
    SCOPED_BUFFER(names);
    size_t count = 0;
    VECTOR_EACH (pid, pids) {
        struct proc_status status;
        if (proc_read_status((pid_t)*pid, &status) && !proc_has_ended(&status) && count++ < MOST_SHOWN)
            buffer_printf(&names, "%s%s %" PRIu32, names.size ? ", " : "", status.name.text, *pid);
    }
    if (count)
        buffer_printf(text, "%zu child process%s still running (%s%s)", count, count == 1 ? "" : "es",
                      buffer_text(&names), count > MOST_SHOWN ? ", ..." : "");
}

static void list_children(pid_t pid, id_vector *children)
{
    SCOPED(vector_deinit) id_vector tids = {0};
    proc_list(pid, "task", &tids);
    VECTOR_EACH (tid, &tids) {
        SCOPED(thread_files_close) struct thread_files files;
        thread_files_init(&files, pid, (pid_t)*tid);
        thread_read_children(&files, children);
    }
}

void family_begin(struct family *family, struct task_table *table, pid_t root, bool is_attached)
{
    SCOPED(vector_deinit) id_vector children = {0};
    if (is_attached)
        list_children(root, &children);
    *family = (struct family){table, root, !children.count, reaped_cpu() + cpu_of(root, !children.count)};
    SCOPED_BUFFER(text);
    describe_running(&children, &text);
    if (text.size)
        builder_note(&table->collector->builder, NOTE_METHOD,
                     "The process had %s. Children from before are not recorded; attach to one by its own number.",
                     buffer_text(&text));
}

u64 family_living_cpu(const struct family *family, bool with_root)
{
    u64 cpu = with_root ? cpu_of(family->root, family->counts_children) : 0;
    MAP_EACH (struct process, process, &family->table->processes)
        cpu += process->pid == family->root ? 0 : cpu_of(process->pid, true);
    return cpu;
}

u64 family_total_cpu(const struct family *family, u64 living_cpu)
{
    return excess(living_cpu + reaped_cpu(), family->cpu_before);
}

void family_note_survivors(const struct family *family, bool suggest_duration)
{
    SCOPED(vector_deinit) id_vector pids = {0};
    MAP_EACH (struct process, process, &family->table->processes)
        vector_push(&pids, (u32)process->pid);
    SCOPED_BUFFER(text);
    describe_running(&pids, &text);
    if (text.size)
        builder_note(&family->table->collector->builder, NOTE_METHOD, "The command left %s.%s", buffer_text(&text),
                     suggest_duration ? " To go on recording after it ends, add -d SECONDS." : "");
}
