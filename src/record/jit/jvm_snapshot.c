#include "record/jit/jvm_snapshot.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/os.h"
#include "base/text.h"
#include "record/jit/process.h"

static void look_for_jvm(void *is_jvm, const struct mapped_code *code)
{
    *(bool *)is_jvm |= runtime_owning(path_base_name(code->path)) == &jvm_runtime;
}

/* jcmd knows how to reach each release safely. The one beside the JVM is not used, since the target chose that. */
static bool run_jcmd(pid_t pid)
{
    SCOPED_FREE char *number = format_text("%d", pid);
    posix_spawn_file_actions_t streams;
    posix_spawn_file_actions_init(&streams);
    for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
        posix_spawn_file_actions_addopen(&streams, descriptor, "/dev/null", O_RDWR, 0);
    pid_t child;
    int status = 1;
    if (!posix_spawnp(&child, "jcmd", &streams, NULL, (char *[]){"jcmd", number, "Compiler.perfmap", NULL}, environ))
        waitpid(child, &status, 0);
    posix_spawn_file_actions_destroy(&streams);
    return status == 0;
}

void take_jvm_snapshot(struct collector *collector, pid_t pid)
{
    bool is_jvm = false;
    proc_each_mapping(pid, look_for_jvm, &is_jvm);
    if (!is_jvm)
        return;
    struct jit_registry *registry = &collector->images.generated;
    struct jit_process *process = jit_registry_get(registry, pid);
    process->runtime = &jvm_runtime;
    jit_process_open(registry, process);
    jit_process_search_dumps(process);
    SCOPED_FREE char *name = format_text("perf-%d.map", process->own_pid);
    bool had_map = !faccessat(process->temporary_folder, name, F_OK, 0);
    /* jcmd knocks with SIGQUIT, which would end a JVM that does not handle it. */
    if (process->dumps.count || !(proc_field(pid, "status", "SigCgt", 16) >> (SIGQUIT - 1) & 1) || !run_jcmd(pid))
        return;
    builder_note(&collector->builder, NOTE_CHANGE, "spent had the JVM list its code, with jcmd %d Compiler.perfmap.",
                 pid);
    jit_process_read(registry, process);
    if (!had_map)
        unlinkat(process->temporary_folder, name, 0);
}
