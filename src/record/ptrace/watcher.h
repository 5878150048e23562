/* The thread that looks at the target from outside, through /proc and ptrace. It is all of the ptrace engine. Beside
 * the perf engine it takes over the threads whose stacks a copy cannot reach. With either it times the waits. */
#pragma once

#include "base/error.h"
#include "record/ledger.h"

enum { WATCHER_DEFAULT_FREQUENCY = 499 };

struct watcher_setup {
    struct ledger *ledger;
    pid_t pid;
    u32 frequency;
    bool is_attached; /* so the process has a past, and children, that are not ours */
    bool is_engine;   /* it follows the processes and samples all threads itself */
    bool may_trace;
};

struct watcher;

MUST_USE struct error *watcher_create(const struct watcher_setup *setup, struct watcher **result);
/* Once the target runs. */
void watcher_begin(struct watcher *watcher);
/* Asks for the task to be taken over. The caller holds the collector's lock. */
void watcher_notify(struct watcher *watcher, const struct task *task);
/* Lets go of every thread. The watcher may still be notified until it is destroyed. */
void watcher_stop(struct watcher *watcher);
void watcher_destroy(struct watcher *watcher);
