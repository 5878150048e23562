/* One process's generated code, and the files that tell of it. Private to this folder, and under the registry's lock.
 */
#pragma once

#include "binary/jitdump.h"
#include "binary/perf_map.h"
#include "record/jit/registry.h"
#include "runtime/jvm.h"
#include "unwind/rule_table.h"

/* What is kept for a piece that a stack has touched. */
struct piece_use {
    struct code_description description;
    struct buffer code; /* empty if it could not be read */
    struct rule_table *table;
    struct map rules; /* by position */
    u32 leaf_samples;
    bool has_stored_code;
};

struct interpreted_method {
    struct code_description description;
    u64 checked_at;
    u32 location;
};

/* An address in the profile. Its name is corrected if news of that time comes late. */
struct sighting {
    u64 address, first, last;
    struct code_piece *piece, *named_after;
    u32 location, leaf_samples;
};

struct open_dump {
    struct jitdump reader;
    u64 inode;
};

struct jit_process {
    pid_t pid;
    bool has_ended, is_open, has_looked_for_runtime;
    struct jit_process *parent; /* whose code it had at `forked_at` */
    u64 forked_at;
    u32 holders; /* itself and its children */

    int memory, temporary_folder;
    pid_t own_pid; /* in its namespace */
    uid_t user;
    u64 started; /* Unix time */
    struct perf_map map;
    VECTOR(struct open_dump) dumps;
    u64 last_read, last_search, told_at;
    struct code_table code;

    const struct runtime *runtime;
    struct jvm_inspector *inspector;
    VECTOR(struct piece_use *) uses;
    struct arena storage;
    struct map loose_rules; /* by position, for code of no known piece */

    struct map methods; /* by address in the target */
    VECTOR(struct interpreted_method *) all_methods;

    VECTOR(struct sighting) sightings;
    struct map sighting_numbers; /* by address: index + 1 */
    u64 last_revision;
    bool has_late_news;
};

/* registry.c */
struct jit_process *jit_registry_get(struct jit_registry *registry, pid_t pid);

/* sources.c */
void jit_process_open(struct jit_registry *registry, struct jit_process *process);
void jit_process_add_dump(struct jit_process *process, const struct mapped_code *code);
/* For mappings that the engine has not told of. It does so rarely. */
void jit_process_search_dumps(struct jit_process *process);
void jit_process_read(struct jit_registry *registry, struct jit_process *process);
struct code_piece *jit_process_find(const struct jit_process *process, u64 address, u64 time);
/* The process or the ancestor that made a piece. What is kept for the piece must last as long as that one. */
struct jit_process *jit_process_owning(struct jit_process *process, const struct code_piece *piece);
struct piece_use *jit_process_use(struct jit_process *process, struct code_piece *piece);

/* locations.c; the caller holds the collector's lock too. */
void jit_process_revise(struct collector *collector, struct jit_process *process);
