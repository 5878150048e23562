/* The recorder's side of libspent. Nothing that it reads from the target is trusted. */
#pragma once

#include "record/engine.h"
#include "runtime/launch.h"

struct library_service;

/* Gives the command the variable by which libspent finds the recorder. */
struct library_service *library_service_create(struct launch *launch);
/* Borrows both until library_service_stop. */
MUST_USE struct error *library_service_start(struct library_service *service, struct ledger *ledger,
                                             const struct engine *engine);
/* Before the engine stops, and after it. */
void library_service_stop(struct library_service *service);
void library_service_finish(struct library_service *service);
void library_service_destroy(struct library_service *service);

/* These accept NULL. The caller holds the collector's lock. */

/* Takes in news of code and of pauses. Call it before samples are unwound. */
void library_service_poll(struct library_service *service);
/* What the thread was working for at that time, or with a time of 0 now, while it stands still. */
struct purpose library_service_purpose(struct library_service *service, const struct task *task, u64 time);
