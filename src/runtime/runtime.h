/* What is particular to each language's runtime. Each is one file here and one row in runtimes.c. */
#pragma once

#include "arch/frame_proof.h"
#include "model/builder.h"
#include "runtime/launch.h"

/* What a piece of generated code is, as far as its name tells. */
struct code_description {
    char *name, *file; /* owned; `file` may be NULL */
    u32 line;
    const char *tier;
    enum category category;
    bool is_guest;
    bool keeps_frame_pointer; /* wherever its instructions prove nothing else */
    unsigned follow_options;  /* enum follow_option */
    /* For one interpreter that runs all methods: where its frames keep the method and the caller's stack pointer, from
     * the frame pointer. Else 0. */
    i32 method_slot, caller_sp_slot;
};

void code_description_deinit(struct code_description *description);

struct runtime {
    const char *name;
    /* A module with one of these names, or with a function that starts like one of those, is the runtime's. */
    const char *const *module_prefixes, *const *function_prefixes;
    /* For any function in such a module. CATEGORY_COUNT leaves it to its callers. */
    enum category (*categorise)(const char *function);

    /* The rest may be NULL. This one says false for a name that is not in the runtime's style. */
    bool (*describe)(const char *name, struct code_description *description);
    bool describes_only_own_processes;
    /* Says whether the program is this runtime, and if so adds what it needs. */
    bool (*prepare_launch)(struct launch *launch, const struct binary *program);
    /* For a command that may start the runtime. Returns the variable that it set, or NULL. */
    const char *(*prepare_wrapper)(struct launch *launch);
    u32 module_flag; /* by which its modules are also known */
};

extern const struct runtime v8_runtime, jvm_runtime, python_runtime, go_runtime, ghc_runtime;

bool is_node(const struct binary *program);

/* It ends with a NULL. */
const struct runtime *const *all_runtimes(void);
#define EACH_RUNTIME(each) for (const struct runtime *const *each = all_runtimes(); *(each); (each)++)

/* Adds the arguments or variables that make a runtime tell about its code. */
void runtimes_prepare_launch(struct launch *launch);
/* By a file's base name, or NULL. */
const struct runtime *runtime_owning(const char *module);
/* `runtime` is that of the process, if it is known. */
struct code_description describe_code(const struct runtime *runtime, const char *name);
/* Gives the functions of known runtimes their categories, applies the profile's own rules, and names the runtimes. */
MUST_USE struct error *runtimes_categorise(struct profile *profile);

/* The path of one of spent's agents, or NULL if it is missing or cannot be put in a list of options. */
char *find_agent(struct launch *launch, const char *name);
