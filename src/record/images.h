/* The files and other code that the target has mapped, each held open from the moment it is seen. Thread-safe. */
#pragma once

#include <pthread.h>

#include "base/hash.h"
#include "model/rows.h"
#include "record/proc.h"

/* Lives as long as its catalog. */
struct image {
    enum module_kind kind;
    char *path;
    struct build_id build_id;
    u64 inode;
    struct binary *binary; /* NULL unless it is the very file that was mapped */
    struct image *same_path;
    /* These two belong to the collector, under its lock. */
    u32 module;
    struct map locations; /* by address */
};

struct image_catalog {
    pthread_mutex_t lock;
    struct map by_path; /* hash -> the newest of a list */
    struct image *kernel, *vdso, *anonymous;
};

void image_catalog_init(struct image_catalog *catalog);
void image_catalog_deinit(struct image_catalog *catalog);
struct image *image_catalog_find(struct image_catalog *catalog, const struct mapped_code *code);
