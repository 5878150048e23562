/* Turns what a Haskell capability is running into a fiber and a stack of cost centres. The caller holds the
 * collector's lock. */
#pragma once

#include "format/ghc/ghc.h"
#include "record/stack_walker.h"

/* A zeroed one is empty. */
struct haskell_threads {
    struct map processes; /* by entity */
};

struct purpose haskell_threads_purpose(struct haskell_threads *threads, struct builder *builder, u32 process,
                                       const struct haskell_thread *thread, struct stack_memory *memory);
/* For joining the process's eventlog with its samples. */
struct ghc_entities *haskell_threads_of(struct haskell_threads *threads, u32 process);
void haskell_threads_deinit(struct haskell_threads *threads);
