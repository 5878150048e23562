/* Reads a whole JSON document, with jansson. */
#pragma once

#include <jansson.h>

#include "base/error.h"
#include "format/input.h"

MUST_USE struct error *json_input_read(struct input *input, json_t **document);

static inline void json_release(json_t **document)
{
    json_decref(*document);
}

/* "" and 0 where the member is absent, or of another type or negative. */
const char *json_text_of(const json_t *object, const char *key);
u64 json_count_of(const json_t *object, const char *key);
/* Whether the head of a file starts an object and has this key. */
bool json_head_has_key(struct cursor head, const char *key);
