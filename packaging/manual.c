#include <ctype.h>
#include <stdio.h>

#include "describe.h"

static const char DESCRIPTION[] =
    ".SH DESCRIPTION\n"
    "spent runs a command untouched, samples the whole stacks of all its threads and children,\n"
    "saves a profile and prints a summary to standard error.\n"
    "The program needs no rebuild and no frame pointers, and you need no privileges.\n"
    ".PP\n"
    "In a report, self is the time in a function itself, and total adds what it called.\n"
    "A stack that did not reach its root starts with [cut].\n"
    "Time that the kernel counted and no sample saw is [unsampled].\n";

static const char ENVIRONMENT[] =
    ".SH ENVIRONMENT\n"
    ".TP\n.B DEBUGINFOD_URLS\nServers to fetch debug files from.\nWithout it spent uses no network.\n"
    ".TP\n.BR COLUMNS \", \" NO_COLOR\nThe width of reports, and whether they have colour.\n"
    ".TP\n.B TMPDIR\nWhere a Haskell program's log, and the profiles of spent scale, are kept meanwhile.\n"
    ".TP\n.B PERF_BUILDID_DIR\nperf's cache of files, for reading a perf.data.\n";

static void put_text(const char *text)
{
    for (const char *at = text; *at; at++) {
        if ((*at == '.' || *at == '\'') && (at == text || at[-1] == '\n'))
            fputs("\\&", stdout);
        if (*at == '-' || *at == '\'' || *at == '\\')
            fputs(*at == '-' ? "\\-" : *at == '\'' ? "\\(aq" : "\\e", stdout);
        else
            putchar(*at);
    }
}

static void put_lines(const char *title, const char *lines)
{
    printf(".SH %s\n.nf\n", title);
    put_text(lines);
    puts("\n.fi");
}

static void put_option(const struct option_spec *option)
{
    puts(".TP");
    if (option->letter)
        printf("\\fB\\-%c\\fR, ", option->letter);
    fputs("\\fB\\-\\-", stdout);
    put_text(option->name);
    fputs("\\fR", stdout);
    if (option->value)
        printf(option->is_value_optional ? "[=\\fI%s\\fR]" : " \\fI%s\\fR", option->value);
    putchar('\n');
    put_text(option->help);
    putchar('\n');
}

static void put_exit_status(const struct verb *verb)
{
    puts(".SH EXIT STATUS");
    puts(verb->runs_command ? "The command's own, or 128 + N if signal N ended it.\n"
                              "125 for a failure of spent, 126 if the command cannot be run, 127 if it is not found."
                            : "0, or 1 for an error, or 2 for wrong usage.");
    if (verb == &diff_verb)
        puts("3 where \\-\\-fail\\-above trips.");
}

void write_manual(const struct verb *verb)
{
    const char *dash = verb->name ? "-" : "", *name = verb->name ?: "";
    printf(".TH SPENT%s", dash);
    for (const char *at = name; *at; at++)
        putchar(toupper(*at));
    printf(" 1 \"\" \"spent " SPENT_RELEASE "\"\n.SH NAME\nspent%s%s \\- %c", dash, name, tolower(*verb->purpose));
    put_text(verb->purpose + 1);
    putchar('\n');
    put_lines("SYNOPSIS", verb->usage);
    if (!verb->name) {
        printf("%s.SH VERBS\n", DESCRIPTION);
        for (size_t i = 0; verbs[i]; i++)
            printf(".TP\n.BR spent-%s (1)\n%s.\n", verbs[i]->name, verbs[i]->purpose);
    }
    puts(".SH OPTIONS");
    EACH_GROUP (group, verb) {
        if (group != verb->groups)
            printf(".SS %s\n", group->title);
        EACH_SHOWN_OPTION (option, group)
            put_option(option);
    }
    if (!verb->name)
        fputs(ENVIRONMENT, stdout);
    put_exit_status(verb);
    put_lines("EXAMPLES", verb->examples);
    printf(".SH SEE ALSO\n.BR %s\n.PP\nThe whole manual is in share/doc/spent, where spent is installed.\n",
           verb->name ? "spent (1)" : "libspent (3)");
}
