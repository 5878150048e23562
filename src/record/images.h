/* The files and other code that the target has mapped, each held open from the moment it is seen. Thread-safe. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "arch/trampolines.h"
#include "base/hash.h"
#include "model/rows.h"
#include "record/jit/registry.h"
#include "record/proc.h"

#define TRAMPOLINES_NAME "spent-trampolines"

/* What the code that counts a file's calls stands for. */
struct patch_map {
    struct image *original;
    span_vector spans;
    struct map hops; /* a jump in the file's padding -> where the code is going */
};

/* Lives as long as its catalog. */
struct image {
    enum module_kind kind;
    char *path;
    struct build_id build_id;
    u64 inode;
    struct binary *binary; /* NULL unless it is the very file that was mapped */
    struct image *same_path;
    _Atomic(const struct patch_map *) patches; /* of a patched file, and of its trampolines */
    bool is_call_counter;                      /* it is the library that does the counting */
    /* These two belong to the collector, under its lock. */
    u32 module;
    struct map locations; /* by address */
};

struct image_catalog {
    pthread_mutex_t lock;
    struct map by_path; /* hash -> the newest of a list */
    struct image *kernel, *vdso, *anonymous;
    struct jit_registry generated; /* has its own lock */
};

void image_catalog_init(struct image_catalog *catalog);
void image_catalog_deinit(struct image_catalog *catalog);
struct image *image_catalog_find(struct image_catalog *catalog, const struct mapped_code *code);
/* Before any process maps `descriptor`. The map is borrowed. */
void image_catalog_add_trampolines(struct image_catalog *catalog, int descriptor, const struct patch_map *map);

/* The very file of a mapping, whatever it holds, or -1. */
int open_mapped_data(const struct mapped_code *code);
