/* observer MODE: prints what a target can see of its surroundings.
 *   state    its descriptors, signal mask, ignored signals, limits and environment
 *   signals  "ready", then the number of each signal that it gets, until SIGUSR2
 *   busy     "ready", then works until it is killed */
#include "burn.h"
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static void print_state(void)
{
    for (int descriptor = 0; descriptor < 256; descriptor++)
        if (fcntl(descriptor, F_GETFD) >= 0)
            printf("descriptor %d\n", descriptor);
    sigset_t mask;
    sigprocmask(SIG_BLOCK, NULL, &mask);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action = {0};
        sigaction(number, NULL, &action);
        printf("signal %d: blocked %d, ignored %d\n", number, sigismember(&mask, number), action.sa_handler == SIG_IGN);
    }
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    mode_t mode = umask(0);
    printf("files %lu, umask %o, group %d\n", files.rlim_cur, mode, getpgrp());
    for (char **variable = environ; *variable; variable++)
        puts(*variable);
}

static void print_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    printf("ready %d\n", getpid());
    for (int number = 0; number != SIGUSR2;) {
        number = sigwaitinfo(&all, NULL);
        printf("%d\n", number);
    }
}

NOINLINE void endless_work(void)
{
    BURN(200);
    printf("ready %d\n", getpid());
    BURN(60000);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    setlinebuf(stdout);
    if (!strcmp(argv[1], "state"))
        print_state();
    else if (!strcmp(argv[1], "signals"))
        print_signals();
    else
        endless_work();
    return 0;
}
