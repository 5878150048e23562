/* Children by fork and by exec. This and forkexec_child are both non-PIE, so in one
 * process the same addresses mean different functions before and after the exec. */
#include "load.h"
#include <sys/wait.h>
NOINLINE void pre_exec_work(void)
{
    BURN(100);
}
NOINLINE void parent_work(void)
{
    BURN(200);
}
NOINLINE void forked_work(void)
{
    BURN(300);
}
static void reap(pid_t pid)
{
    int status;
    CHECK(pid > 0 && waitpid(pid, &status, 0) == pid && status == 0);
}
int main(void)
{
    pid_t pid = fork();
    if (pid == 0) {
        forked_work();
        _exit(0);
    }
    reap(pid);
    pid = fork();
    if (pid == 0) {
        pre_exec_work();
        execl(beside_exe("forkexec_child"), "forkexec_child", (char *)NULL);
        _exit(127);
    }
    reap(pid);
    parent_work();
    puts("ok");
    return 0;
}
