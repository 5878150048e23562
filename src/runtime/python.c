/* CPython. `-X perf` is not switched on for it, because that makes every Python call use the C stack. */
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "runtime/runtime.h"

static enum category categorise(const char *function)
{
    static const char *const collector[] = {
        "gc_collect", "_PyGC_Collect", "PyGC_Collect", "_Py_RunGC", "collect_generations", "deduce_unreachable", NULL};
    return text_starts_with(function, "_PyEval_EvalFrameDefault") ? CATEGORY_INTERPRETER
           : text_starts_with_any(function, collector)            ? CATEGORY_GC
                                                                  : CATEGORY_RUNTIME;
}

/* "py::Class.method:/path/file.py" is a stub through which the interpreter is called for that function. */
static bool describe(const char *name, struct code_description *description)
{
    if (!text_starts_with(name, "py::"))
        return false;
    name += strlen("py::");
    size_t length = strcspn(name, ":");
    description->name = copy_text_part(name, length);
    description->file = name[length] ? copy_text(name + length + 1) : NULL;
    description->category = CATEGORY_INTERPRETER;
    description->follow_options = FOLLOW_PAST_CALLS;
    return true;
}

const struct runtime python_runtime = {"CPython", (const char *const[]){"libpython3", NULL},
                                       (const char *const[]){"_PyEval_EvalFrameDefault", NULL}, categorise, describe};
