/* The command that the recorder runs. It is forked early and held just before exec, so that an engine can attach
 * before its first instruction. */
#pragma once

#include "base/error.h"
#include "record/signal_relay.h"

struct command {
    const char *program; /* borrowed */
    pid_t pid;           /* 0 once it is reaped */
    int socket;          /* to the held child */
    u64 cpu_before_exec;
    /* Set by command_reap. */
    int exit_status; /* as a shell gives it: 128 + N for signal N */
    u64 cpu_ns;      /* with the descendants that were waited for */
};

MUST_USE struct error *command_fork(char *const *arguments, const struct signal_relay *relay, struct command *command);
/* Lets it exec. */
void command_release(struct command *command);
/* Once it has exec'd or failed to: true, and the error if it failed. */
bool command_has_launched(struct command *command, struct error **error);

enum command_state { COMMAND_RUNNING, COMMAND_STOPPED, COMMAND_ENDED };
/* Does not wait or reap. */
enum command_state command_peek(const struct command *command);
void command_reap(struct command *command);
/* Ends a child that was never released. */
void command_deinit(struct command *command);
