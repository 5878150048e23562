/* Decides how each function is to be counted, if there is a safe way. */
#pragma once

#include "record/calls/survey.h"

/* Sets the units' methods, and the hops that they and the references need. */
void choose_methods(struct survey *survey);
