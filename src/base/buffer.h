/* Bytes or text under construction. A zeroed buffer is empty. */
#pragma once

#include "base/types.h"

struct buffer {
    char *bytes;
    size_t size, capacity;
};

/* Room for `more` bytes at the end. Write there, then add to `size`. */
char *buffer_reserve(struct buffer *buffer, size_t more);
void buffer_add(struct buffer *buffer, const void *bytes, size_t size);
void buffer_add_text(struct buffer *buffer, const char *text);
void buffer_add_char(struct buffer *buffer, char character);
void buffer_add_varint(struct buffer *buffer, u64 number);
void buffer_add_u32(struct buffer *buffer, u32 number);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2);
/* The content with a NUL after it; valid until the buffer changes. */
char *buffer_text(struct buffer *buffer);
/* The same, but the caller owns it and the buffer is left empty. */
char *buffer_take_text(struct buffer *buffer);
void buffer_deinit(struct buffer *buffer);

#define SCOPED_BUFFER(name) SCOPED(buffer_deinit) struct buffer name = {0}
