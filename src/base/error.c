#include "base/error.h"

#include "base/memory.h"

struct error *error_create(enum error_kind kind, const char *format, ...)
{
    struct error *error = NEW(struct error);
    error->kind = kind;
    error->message = FORMATTED(format);
    return error;
}

struct error *error_from_errno(int number, const char *format, ...)
{
    SCOPED_FREE char *what = FORMATTED(format);
    return error_failure("%s: %s", what, strerror(number));
}

struct error *error_advise(struct error *error, const char *format, ...)
{
    char *remedy = FORMATTED(format);
    free(error->remedy);
    error->remedy = remedy;
    return error;
}

struct error *error_prefix(struct error *error, const char *format, ...)
{
    SCOPED_FREE char *prefix = FORMATTED(format);
    SCOPED_FREE char *cause = error->message;
    error->message = format_text("%s: %s", prefix, cause);
    return error;
}

void error_destroy(struct error *error)
{
    if (!error)
        return;
    free(error->message);
    free(error->remedy);
    free(error);
}

struct error *error_first_of(struct error *first, struct error *second)
{
    if (!first)
        return second;
    error_destroy(second);
    return first;
}
