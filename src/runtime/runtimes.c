#include <string.h>

#include "arch/arch.h"
#include "base/memory.h"
#include "base/text.h"
#include "runtime/runtime.h"

static const struct runtime *const runtimes[] = {&v8_runtime, &jvm_runtime, &python_runtime,
                                                 &go_runtime, &ghc_runtime, NULL};

const struct runtime *const *all_runtimes(void)
{
    return runtimes;
}

void code_description_deinit(struct code_description *description)
{
    free(TAKE(description->name));
    free(TAKE(description->file));
}

const struct runtime *runtime_owning(const char *module)
{
    EACH_RUNTIME (runtime)
        if (text_starts_with_any(module, (*runtime)->module_prefixes))
            return *runtime;
    return NULL;
}

struct code_description describe_code(const struct runtime *runtime, const char *name)
{
    struct code_description description = {.category = CATEGORY_JIT, .is_guest = true};
    EACH_RUNTIME (each)
        if ((*each)->describe && (*each == runtime || !(*each)->describes_only_own_processes) &&
            (*each)->describe(name, &description))
            return description;
    description.name = copy_text(name);
    description.follow_options = FOLLOW_PAST_CALLS;
    return description;
}

char *find_agent(struct launch *launch, const char *name)
{
    SCOPED_FREE char *path = NULL;
    struct error *error = find_own_library(name, &path);
    if (!error && strpbrk(path, "=\"'\\"))
        error = error_failure("a runtime cannot be given the path %s", path);
    if (!error)
        return TAKE(path);
    vector_push(&launch->warnings, format_text("Generated code may lack names, because %s.", error->message));
    error_destroy(error);
    return NULL;
}

/* A script, or a program whose job is to start others. */
static bool is_wrapper(const struct launch *launch, const struct binary *program)
{
    static const char *const launchers[] = {"sh",      "bash",    "dash",   "zsh",    "ksh",     "fish",
                                            "busybox", "env",     "nice",   "nohup",  "time",    "timeout",
                                            "taskset", "numactl", "stdbuf", "setsid", "setpriv", "prlimit",
                                            "chrt",    "ionice",  "flock",  "xargs",  NULL};
    static const char *const builders[] = {"make", "gmake", "ninja", "just", "ctest", NULL};
    const char *name = path_base_name(launch->arguments.items[0]);
    return !program || text_is_one_of(name, builders) ||
           (text_is_one_of(name, launchers) && launch->arguments.items[1]);
}

static void prepare_wrapper(struct launch *launch)
{
    SCOPED_BUFFER(names);
    EACH_RUNTIME (runtime) {
        const char *variable = (*runtime)->prepare_wrapper ? (*runtime)->prepare_wrapper(launch) : NULL;
        if (variable)
            buffer_printf(&names, "%s%s", names.size ? ", " : "", variable);
    }
    if (names.size)
        vector_push(&launch->changes,
                    format_text("spent added to %s, for runtimes that the command may start (see --no-runtime-flags).",
                                buffer_text(&names)));
}

void runtimes_prepare_launch(struct launch *launch)
{
    struct binary *program = launch_open_program(launch);
    bool is_prepared = program && program->machine != ARCH_ELF_MACHINE;
    EACH_RUNTIME (runtime)
        is_prepared =
            is_prepared || (program && (*runtime)->prepare_launch && (*runtime)->prepare_launch(launch, program));
    if (!is_prepared && is_wrapper(launch, program))
        prepare_wrapper(launch);
    binary_destroy(program);
}
