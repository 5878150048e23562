#include "base/buffer.h"

#include "base/memory.h"

enum { LONGEST_VARINT = 10 };

char *buffer_reserve(struct buffer *buffer, size_t more)
{
    if (more >= buffer->capacity - buffer->size) {
        buffer->capacity = MAX(buffer->size + more + 1, buffer->capacity * 2 + 64);
        buffer->bytes = reallocate(buffer->bytes, buffer->capacity, 1);
    }
    return buffer->bytes + buffer->size;
}

void buffer_add(struct buffer *buffer, const void *bytes, size_t size)
{
    if (size)
        memcpy(buffer_reserve(buffer, size), bytes, size);
    buffer->size += size;
}

void buffer_add_text(struct buffer *buffer, const char *text)
{
    buffer_add(buffer, text, strlen(text));
}

void buffer_add_char(struct buffer *buffer, char character)
{
    *buffer_reserve(buffer, 1) = character;
    buffer->size++;
}

void buffer_add_varint(struct buffer *buffer, u64 number)
{
    char *at = buffer_reserve(buffer, LONGEST_VARINT);
    for (; number >= 0x80; number >>= 7)
        *at++ = (char)(number | 0x80);
    *at++ = (char)number;
    buffer->size = (size_t)(at - buffer->bytes);
}

void buffer_add_u32(struct buffer *buffer, u32 number)
{
    buffer_add(buffer, &number, sizeof number);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    SCOPED_FREE char *text = FORMATTED(format);
    buffer_add_text(buffer, text);
}

char *buffer_text(struct buffer *buffer)
{
    *buffer_reserve(buffer, 1) = '\0';
    return buffer->bytes;
}

char *buffer_take_text(struct buffer *buffer)
{
    char *text = buffer_text(buffer);
    *buffer = (struct buffer){0};
    return text;
}

void buffer_deinit(struct buffer *buffer)
{
    free(buffer->bytes);
    *buffer = (struct buffer){0};
}
