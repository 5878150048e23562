/* Asks a Haskell program for its eventlog and statistics, as far as it can give them without a sound. */
#pragma once

#include "format/ghc/ghc.h"
#include "runtime/runtime.h"

/* How a program was linked. */
struct ghc_program {
    bool is_haskell;
    bool takes_safe_options, takes_all_options; /* on its command line */
    bool has_eventlog, has_profiler, may_fork;
    char *built_in_options; /* of -with-rtsopts, or NULL */
};

void ghc_program_read(struct ghc_program *program, const struct binary *binary);
void ghc_program_deinit(struct ghc_program *program);

struct ghc_watch;

/* Adds flags to the command. NULL if it is no Haskell program. Without `wants_events` only statistics are asked for,
 * where those can be had. */
struct ghc_watch *ghc_watch_create(struct launch *launch, bool wants_events);
/* Once the program has ended. `started` is the Unix time of the profile's 0. */
void ghc_watch_collect(struct ghc_watch *watch, u64 started, struct ghc_entities *entities, struct builder *builder);
void ghc_watch_destroy(struct ghc_watch *watch);

/* Adds the runtime flags that may mend a finding. False if the command is a Haskell program that would refuse them. */
bool ghc_remedies(const struct launch *launch, const char *finding, u32 jobs, text_vector *flags);
/* Adds a runtime flag so that it wins over the user's. */
void ghc_override(struct launch *launch, const char *flag);
