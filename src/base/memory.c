#include "base/memory.h"

#include <stdio.h>

void memory_exhausted(void)
{
    fputs("spent: out of memory\nFree some, or raise this process's limit (ulimit -v).\n", stderr);
    quick_exit(1);
}

static void *checked(void *memory)
{
    if (!memory)
        memory_exhausted();
    return memory;
}

void *allocate_zeroed(size_t count, size_t size)
{
    return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *reallocate(void *memory, size_t count, size_t size)
{
    return checked(reallocarray(memory, MAX(count, 1), MAX(size, 1)));
}

char *copy_text(const char *text)
{
    return checked(strdup(text));
}

char *copy_text_part(const char *text, size_t length)
{
    return checked(strndup(text, length));
}

char *format_text_list(const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        memory_exhausted();
    return text;
}

char *format_text(const char *format, ...)
{
    return FORMATTED(format);
}
