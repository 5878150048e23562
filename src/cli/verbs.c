#include "cli/verb.h"

const struct verb *const verbs[] = {&record_verb, &report_verb, &annotate_verb, &view_verb,   &export_verb,
                                    &diff_verb,   &stat_verb,   &scale_verb,    &doctor_verb, NULL};
