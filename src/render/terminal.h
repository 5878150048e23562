/* Text for people. Whatever comes from a profile goes through `printable`, so that it cannot steer a terminal. */
#pragma once

#include <stdio.h>

#include "base/buffer.h"

struct terminal {
    FILE *file;
    size_t width;
    size_t height; /* 0 if it is no terminal */
    bool has_colour;
};

enum style { STYLE_PLAIN, STYLE_BOLD, STYLE_DIM, STYLE_WARNING };

/* Honours COLUMNS, NO_COLOR and TERM=dumb. */
struct terminal terminal_for(FILE *file);

/* Adds text with control characters, direction overrides and invalid UTF-8 written out as escapes. */
void buffer_add_printable(struct buffer *buffer, const char *text);
/* The same as new text, which the caller frees. */
char *printable(const char *text);
/* Of printable text, in columns. */
size_t text_width(const char *text);
/* How many bytes of printable text fit in `width` columns. */
size_t bytes_that_fit(const char *text, size_t width);

/* Writes printable text. */
void terminal_put(const struct terminal *terminal, enum style style, const char *text);
/* Writes any text as a paragraph, wrapped to the width. Lines after the first are indented like the first's text. */
void terminal_paragraph(const struct terminal *terminal, enum style style, const char *prefix, const char *format, ...)
    PRINTF_LIKE(4);
