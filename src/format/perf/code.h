/* The files that a perf.data's addresses lie in. A local file is used only if it is the one that ran. */
#pragma once

#include "format/perf/file.h"
#include "symbolize/module_names.h"
#include "unwind/rule_table.h"

/* What a mapping says of its file. */
struct perf_file_identity {
    const char *path;
    struct build_id id;
    u64 inode, generation;
    bool is_kernel;
};

/* Set the first three and zero the rest. */
struct perf_code {
    struct builder *builder;
    const struct perf_file *file;
    u64 ended; /* the latest Unix time at which the recording can have */
    struct map objects;
    bool matched_by_inode;
};

struct perf_object *perf_code_object(struct perf_code *code, const struct perf_file_identity *identity);
/* Where the file says that the kernel's symbol of this name lay. */
void perf_object_set_anchor(struct perf_object *kernel, const char *symbol, u64 address);
/* `offset` is in the file, or for the kernel an address. */
u32 perf_code_location(struct perf_code *code, struct perf_object *object, u64 offset);
/* NULL if there is none. */
const struct unwind_rule *perf_code_rule(struct perf_code *code, struct perf_object *object, u64 offset, bool in_call);
/* The kernel's locations have no names before this. It must follow the last look-up, and come before the deinit. */
void perf_code_finish(struct perf_code *code);
void perf_code_deinit(struct perf_code *code);
