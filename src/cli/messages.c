#include "cli/verb.h"
#include "render/terminal.h"

void print_notice(const char *message)
{
    SCOPED_FREE char *text = printable(message);
    fprintf(stderr, "spent: %s\n", text);
    fflush(stderr);
}

void print_error(const struct error *error)
{
    print_notice(error->message);
    SCOPED_FREE char *remedy = error->remedy ? copy_text(error->remedy) : NULL;
    for (char *rest = remedy, *line; (line = strsep(&rest, "\n"));) {
        SCOPED_FREE char *text = printable(line);
        fprintf(stderr, "%s\n", text);
    }
}

void print_progress(const char *line)
{
    enum { WIDEST = 79 };
    struct terminal terminal = terminal_for(stderr);
    int width = (int)MIN(terminal.width - 1, WIDEST);
    if (terminal.height)
        fprintf(stderr, "\r%-*.*s\r", width, width, line);
    fflush(stderr);
}
