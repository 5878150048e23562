/* GHC's runtime system. */
#include "runtime/ghc.h"

#include <ctype.h>
#include <string.h>

#include "base/text.h"

/* Its other C functions, and the program's own, take the category of their caller. */
static enum category categorise(const char *function)
{
    static const char *const collector[] = {
        "GarbageCollect", "gcWorkerThread", "scheduleDoGC",        "evacuate", "scavenge", "waitForGcThreads",
        "nonmovingMark",  "nonmovingSweep", "nonmovingConcurrent", NULL};
    static const char *const own[] = {"stg_",
                                      "Stg",
                                      "hs_",
                                      "rts_",
                                      "schedule",
                                      "workerStart",
                                      "itimer_thread_func",
                                      "allocate",
                                      "newCAF",
                                      "dirty_",
                                      "suspendThread",
                                      "resumeThread",
                                      "threadPaused",
                                      "updateThunk",
                                      "newSpark",
                                      "findSpark",
                                      "pushCostCentre",
                                      "enterFunCCS",
                                      "__stg_",
                                      NULL};
    if (text_starts_with_any(function, collector))
        return CATEGORY_GC;
    if (text_starts_with_any(function, own))
        return CATEGORY_RUNTIME;
    return (isupper((u8)*function) || *function == ':') && strchr(function, '.') ? CATEGORY_NATIVE : CATEGORY_COUNT;
}

const struct runtime ghc_runtime = {"GHC", (const char *const[]){"libHS", NULL}, (const char *const[]){"stg_", NULL},
                                    categorise, .module_flag = MODULE_IS_HASKELL};
