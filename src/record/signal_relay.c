#include "record/signal_relay.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/os.h"

enum { WITNESS_PATIENCE_MS = 1000 };
static const u64 STOP_POLL_NS = 10 * NS_PER_MS;

static bool take_pending(int number)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, number);
    return sigtimedwait(&set, NULL, &(struct timespec){0}) == number;
}

void signal_relay_init(struct signal_relay *relay)
{
    static const int relayed[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,   SIGUSR2, SIGALRM, SIGWINCH, SIGTSTP,
                                  SIGTTIN, SIGTTOU, SIGCONT, SIGPROF, SIGVTALRM, SIGURG,  SIGPWR,  SIGIO};
    *relay = (struct signal_relay){.witness_socket = -1};
    sigemptyset(&relay->handled);
    for (size_t i = 0; i < COUNT_OF(relayed); i++)
        sigaddset(&relay->handled, relayed[i]);
    for (int number = SIGRTMIN; number <= SIGRTMAX; number++)
        sigaddset(&relay->handled, number);
    sigaddset(&relay->handled, SIGCHLD);

    /* These two would end the recorder where a failed write should be reported. */
    sigset_t blocked = relay->handled;
    sigaddset(&blocked, SIGPIPE);
    sigaddset(&blocked, SIGXFSZ);
    sigprocmask(SIG_BLOCK, &blocked, &relay->original_mask);
    /* An inherited SIG_IGN would discard the target's exit status. Without the flag every sample would wake us. */
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP},
              &relay->original_child_action);
}

void signal_relay_restore(const struct signal_relay *relay)
{
    sigaction(SIGCHLD, &relay->original_child_action, NULL);
    sigprocmask(SIG_SETMASK, &relay->original_mask, NULL);
}

static _Noreturn void run_witness(int socket)
{
    /* Another name, so that `pkill spent` counts as meant for the recorder alone. */
    prctl(PR_SET_NAME, "signal-witness");
    dup2(socket, STDIN_FILENO);
    closefrom(STDOUT_FILENO);
    u8 number;
    while (read(STDIN_FILENO, &number, 1) == 1) {
        u8 seen = take_pending(number);
        if (write(STDIN_FILENO, &seen, 1) != 1)
            break;
    }
    _exit(0);
}

void signal_relay_start_witness(struct signal_relay *relay)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets))
        return;
    relay->witness = fork();
    if (relay->witness == 0) {
        close(sockets[0]);
        run_witness(sockets[1]);
    }
    close(sockets[1]);
    relay->witness_socket = sockets[0];
}

static bool was_sent_to_group(struct signal_relay *relay, const siginfo_t *signal)
{
    /* The kernel signals a group's newest process first, so the witness already has it. */
    u8 byte = (u8)signal->si_signo;
    struct pollfd answer = {relay->witness_socket, POLLIN, 0};
    if (send(relay->witness_socket, &byte, 1, MSG_NOSIGNAL) == 1 && poll(&answer, 1, WITNESS_PATIENCE_MS) == 1 &&
        read(relay->witness_socket, &byte, 1) == 1)
        return byte;
    /* Without a witness, only the terminal's signals are known to go to the group. */
    close_descriptor(&relay->witness_socket);
    return signal->si_code == SI_KERNEL;
}

static bool is_stop(int number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

static void relay_signal(struct signal_relay *relay, pid_t target, const siginfo_t *signal)
{
    int number = signal->si_signo;
    bool has_arrived = was_sent_to_group(relay, signal) && getpgid(target) == getpgrp();
    /* A signal from the target to its parent must not come back to it. */
    bool pass_on = !has_arrived && !(signal->si_code <= 0 && signal->si_pid == target);
    if (is_stop(number)) {
        relay->stop_signal = number;
        relay->passed_on_stop = pass_on;
    } else if (number == SIGCONT) {
        relay->stop_signal = 0;
        pass_on &= relay->passed_on_stop;
        relay->passed_on_stop = false;
    }
    if (pass_on && signal->si_code == SI_QUEUE)
        sigqueue(target, number, signal->si_value);
    else if (pass_on)
        kill(target, number);
}

int signal_relay_wait(struct signal_relay *relay, pid_t target, u64 deadline)
{
    /* Nothing tells of the target's stop, so the caller must soon look again. */
    u64 wait_ns = excess(deadline, monotonic_ns());
    struct timespec timeout = timespec_of(relay->stop_signal ? MIN(wait_ns, STOP_POLL_NS) : wait_ns);
    siginfo_t signal;
    if (sigtimedwait(&relay->handled, &signal, &timeout) < 0)
        return 0;
    if (target && signal.si_signo != SIGCHLD)
        relay_signal(relay, target, &signal);
    else if (is_stop(signal.si_signo))
        relay->stop_signal = signal.si_signo;
    return signal.si_signo;
}

void signal_relay_follow_stop(struct signal_relay *relay)
{
    if (!relay->stop_signal)
        return;
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, relay->stop_signal);
    raise(relay->stop_signal);
    relay->stop_signal = 0;
    pthread_sigmask(SIG_UNBLOCK, &stop, NULL);
    pthread_sigmask(SIG_BLOCK, &stop, NULL);
}

void signal_relay_deinit(struct signal_relay *relay)
{
    close_descriptor(&relay->witness_socket);
    /* If it has been reaped already, its number may be another's. */
    if (relay->witness > 0 && waitpid(relay->witness, NULL, WNOHANG) == 0) {
        kill(relay->witness, SIGKILL);
        waitpid(relay->witness, NULL, 0);
    }
    sigset_t ending;
    sigemptyset(&ending);
    sigaddset(&ending, SIGINT);
    sigaddset(&ending, SIGTERM);
    /* Those that came before now were meant for the target. */
    while (take_pending(SIGINT) || take_pending(SIGTERM)) {
    }
    sigprocmask(SIG_UNBLOCK, &ending, NULL);
}
