#include "record/jit/jvm_snapshot.h"

#include <fcntl.h>
#include <grp.h>
#include <signal.h>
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
    enum { PATIENCE_S = 10 };
    SCOPED_FREE char *number = format_text("%d", pid);
    uid_t user = proc_user(pid);
    gid_t group = (gid_t)proc_field(pid, "status", "Gid", 10);
    pid_t child = fork();
    if (!child) {
        int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
        for (int descriptor = 0; descriptor <= STDERR_FILENO; descriptor++)
            dup2(nothing, descriptor);
        /* It believes whatever the JVM's user has left in /tmp, and waits for ever for a JVM that is stopped. */
        if (user != geteuid() && (setgroups(0, NULL) || setgid(group) || setuid(user)))
            _exit(1);
        sigset_t none;
        sigemptyset(&none);
        sigprocmask(SIG_SETMASK, &none, NULL);
        signal(SIGALRM, SIG_DFL);
        alarm(PATIENCE_S);
        execlp("jcmd", "jcmd", number, "Compiler.perfmap", NULL);
        _exit(1);
    }
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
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
