/* The generated code of one process, by address and time, since addresses are reused. Not thread-safe. */
#pragma once

#include "base/arena.h"
#include "base/hash.h"
#include "base/vector.h"

/* Bulky details stay in the file that told of them. */
struct file_part {
    u64 offset;
    u32 size;
};

struct code_piece {
    u64 start, end;
    u64 since;        /* on CLOCK_MONOTONIC */
    u64 read_at;      /* for a piece that came with no time: it was made between `since` and this. Else 0 */
    const char *name; /* NULL where the code is gone */
    const char *tier; /* borrowed; NULL unless it was told apart from the name */
    int descriptor;   /* borrowed */
    struct file_part bytes, lines, inlines, unwinding;
    u64 line_origin; /* the address in `lines` that stands for `start` */
    bool has_unsafe_files;
    const struct code_table *table; /* that holds it */
    void *use;                      /* the caller's */
};

typedef VECTOR(struct code_piece *) piece_vector;

/* A zeroed table is empty. Pieces live as long as it does. */
struct code_table {
    struct map pages; /* -> piece_vector *, oldest first */
    piece_vector large;
    struct arena storage;
    size_t count;
    u64 full_since; /* from then on nothing is known; else 0 */
};

/* Copies the name. Absurd pieces are ignored. */
void code_table_add(struct code_table *table, struct code_piece piece);
/* `when` has the times. With a new address of 0 the code is gone. */
void code_table_move(struct code_table *table, u64 old_address, u64 new_address, const struct code_piece *when);
/* NULL if there was none, or if it cannot be told which. */
struct code_piece *code_table_find(const struct code_table *table, u64 address, u64 time);
/* The piece itself, or the same code as another file tells of it with lines. */
struct code_piece *code_table_fullest(const struct code_table *table, struct code_piece *piece);
void code_table_deinit(struct code_table *table);
