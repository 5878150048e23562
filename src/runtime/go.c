/* Go. Its names and stacks come from binary/go_table.h. */
#include "base/text.h"
#include "runtime/runtime.h"

static enum category categorise(const char *function)
{
    static const char *const collector[] = {
        "runtime.gcBgMarkWorker", "runtime.gcDrain",        "runtime.gcAssistAlloc", "runtime.gcStart",
        "runtime.gcMark",         "runtime.gcWriteBarrier", "runtime.wbBufFlush",    "runtime.GC",
        "runtime.bgsweep",        "runtime.bgscavenge",     "runtime.sweepone",      "runtime.(*sweepLocked).sweep",
        "runtime.(*mspan).sweep", "runtime.markroot",       "runtime.scanobject",    NULL};
    static const char *const own[] = {"runtime.", "runtime/internal/", "internal/runtime/", NULL};
    return text_starts_with_any(function, collector) ? CATEGORY_GC
           : text_starts_with_any(function, own)     ? CATEGORY_RUNTIME
                                                     : CATEGORY_NATIVE;
}

const struct runtime go_runtime = {"Go", (const char *const[]){NULL},
                                   (const char *const[]){"runtime.goexit", "runtime.mstart", "runtime.mcall",
                                                         "runtime.systemstack", "runtime.gcBgMarkWorker", NULL},
                                   categorise};
