/* What the verbs that read profiles share: their files, the selection, and where the result goes. */
#pragma once

#include <stdio.h>

#include "analysis/overview.h"
#include "cli/arguments.h"

extern const struct option_spec input_options[], selection_options[];

#define READING_GROUPS                                                                                                 \
    {"Input", input_options},                                                                                          \
    {                                                                                                                  \
        "Selection", selection_options                                                                                 \
    }

#define KEY_OPTION                                                                                                     \
    {                                                                                                                  \
        "by", 0, "KEY",                                                                                                \
            "function (the default), module, line, thread, process, category, tier, state, centre, fiber or "          \
            "capability",                                                                                              \
            .choices = "function module line thread process category tier state centre fiber capability"               \
    }

/* Leaves `key` alone without --by. */
MUST_USE struct error *parse_key(const struct arguments *arguments, enum key *key);

/* Zero it before use. */
struct reading {
    struct profile profile;
    struct overview overview;
};

MUST_USE struct error *reading_open(struct reading *reading, const struct arguments *arguments);
/* The same for some of the files. `metric`, unless NULL, stands in for their default. */
MUST_USE struct error *reading_open_files(struct reading *reading, const struct arguments *arguments,
                                          char *const *paths, size_t count, const char *metric);
void list_inputs(const struct arguments *arguments, text_vector *paths);
void reading_deinit(struct reading *reading);
/* For output that has no place for the profile's warnings. */
void reading_print_warnings(const struct reading *reading);

/* The file of -o, private to its owner like a profile, or else standard output. */
MUST_USE struct error *open_result(const char *path, FILE **file);
/* Reports any write that failed. */
MUST_USE struct error *close_result(const char *path, FILE *file);
