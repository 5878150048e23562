#include "binary/demangle.h"

#define HAVE_DECL_BASENAME 1 /* or libiberty declares its own */
#include <libiberty/demangle.h>
#include <setjmp.h>

#include "base/memory.h"
#include "base/text.h"

enum {
    /* The demangler's stack grows with its input, and its output can grow exponentially. */
    LONGEST_MANGLED = 16 * 1024,
    LONGEST_DEMANGLED = 256 * 1024,
};

struct output {
    struct buffer *text;
    jmp_buf too_long;
};

static void collect(const char *piece, size_t length, void *argument)
{
    struct output *output = argument;
    if (output->text->size + length > LONGEST_DEMANGLED)
        longjmp(output->too_long, 1);
    buffer_add(output->text, piece, length);
}

bool is_mangled(const char *name)
{
    return text_starts_with(name, "_Z") || text_starts_with(name, "_R");
}

static bool demangle(const char *name, struct buffer *text)
{
    struct output output = {.text = text};
    if (!is_mangled(name) || strlen(name) > LONGEST_MANGLED)
        return false;
    if (setjmp(output.too_long))
        return false;
    /* Rust's older mangling is valid C++ too, so Rust goes first. */
    if (rust_demangle_callback(name, 0, collect, &output))
        return true;
    text->size = 0;
    return cplus_demangle_v3_callback(name, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP | DMGL_NO_RECURSE_LIMIT, collect,
                                      &output);
}

char *readable_name(const char *symbol)
{
    SCOPED_FREE char *name = copy_text_part(symbol, strcspn(symbol, "@"));
    char *link_time_suffix = strstr(name, ".llvm.");
    if (link_time_suffix)
        *link_time_suffix = '\0';

    struct buffer text = {0};
    if (!demangle(name, &text)) {
        text.size = 0;
        buffer_add_text(&text, *name ? name : symbol);
    }
    if (*name && text_ends_with(symbol, "@plt"))
        buffer_add_text(&text, "@plt");
    return buffer_take_text(&text);
}
