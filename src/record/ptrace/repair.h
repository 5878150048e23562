/* To the kernel a ptrace stop is a signal: it makes some system calls fail with EINTR and cuts others short. This
 * undoes both. */
#pragma once

#include "record/ptrace/tracee.h"

enum repair {
    REPAIR_NONE,
    REPAIR_RESTARTED,
    REPAIR_CONTINUED, /* by code that was placed in the target */
    REPAIR_IMPOSSIBLE,
};

/* `spare_code` is where that code may go, or 0. */
enum repair repair_system_call(struct tracee_stop *stop, u64 spare_code);

/* Whether the stop woke the call or kept it from sleeping. */
bool system_call_was_interrupted(const struct system_call *call);
/* Whether it is called in order to wait, and so uses next to no CPU time. */
bool system_call_only_waits(const struct system_call *call);
/* Whether it waits for data as well as moving them. */
bool system_call_receives(const struct system_call *call);
/* Whether a restart of it ends when it would have ended anyway. Otherwise a timeout starts over. */
bool system_call_keeps_deadline(const struct system_call *call);
/* Whether a blocked call is sure to have moved nothing yet, so that a stop cannot make it return early. */
bool system_call_holds_no_data(pid_t pid, pid_t tid, const struct system_call *call);
/* Whether the thread is under a seccomp filter that spent is not. */
bool has_own_sandbox(pid_t tid);
