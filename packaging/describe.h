/* Manual pages and completions are made from the tables that parse the command line, so they cannot disagree. */
#pragma once

#include "cli/verb.h"

/* These write to standard output. */
void write_manual(const struct verb *verb);
void write_bash_completion(void);
void write_zsh_completion(void);
void write_fish_completion(void);

/* Without other spellings. */
#define EACH_SHOWN_OPTION(option, group)                                                                               \
    for (const struct option_spec *option = (group)->options; option->name; option++)                                  \
        if (option->help)
#define EACH_GROUP(group, verb) for (const struct option_group *group = (verb)->groups; group->title; group++)
