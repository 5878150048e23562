#include <stdio.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "describe.h"

static bool takes_word(const struct option_spec *option)
{
    return option->value && !option->is_value_optional;
}

static bool takes_file(const struct option_spec *option)
{
    return takes_word(option) &&
           text_is_one_of(option->value, (const char *[]){"FILE", "OUT", "PAGE.html", "PROGRAM", NULL});
}

/* Inside single quotes, with a backslash before any of `special`. */
static void put_quoted(const char *text, const char *special)
{
    for (; *text; text++) {
        if (strchr(special, *text))
            putchar('\\');
        if (*text == '\'')
            fputs("'\\''", stdout);
        else
            putchar(*text);
    }
}

/* The nameless one comes last, since it stands for any other word. */
static void for_each_verb(void (*write)(const struct verb *verb))
{
    for (size_t i = 0; verbs[i]; i++)
        write(verbs[i]);
    write(&profile_verb);
}

static void write_bash_verb(const struct verb *verb)
{
    printf("    %s)\n        runs=%s\n        case $previous in\n", verb->name ?: "*", verb->runs_command ? "yes" : "");
    EACH_GROUP (group, verb) {
        EACH_SHOWN_OPTION (option, group) {
            if (!takes_word(option))
                continue;
            printf("        --%s", option->name);
            if (option->letter)
                printf(" | -%c", option->letter);
            printf(takes_file(option) ? ") wants=file ;;\n" : ") wants=word words='%s' ;;\n", option->choices ?: "");
        }
    }
    fputs("        esac\n        options='", stdout);
    EACH_GROUP (group, verb)
        EACH_SHOWN_OPTION (option, group)
            printf(" --%s", option->name);
    puts("'\n        ;;");
}

void write_bash_completion(void)
{
    puts("# shellcheck shell=bash\n"
         "_spent() {\n"
         "    local current=$2 previous=$3 runs='' wants='' words='' options='' i\n"
         "    case ${COMP_WORDS[1]} in");
    for_each_verb(write_bash_verb);
    fputs("    esac\n"
          "    for ((i = 1; i < COMP_CWORD; i++)); do\n"
          "        [[ ${COMP_WORDS[i]} == -- && $runs ]] || continue\n"
          "        if declare -F _command_offset >/dev/null; then\n"
          "            _command_offset $((i + 1))\n"
          "        elif ((i + 1 == COMP_CWORD)); then\n"
          "            mapfile -t COMPREPLY < <(compgen -c -- \"$current\")\n"
          "        fi\n"
          "        return\n"
          "    done\n"
          "    if [[ $wants == word ]]; then\n"
          "        compopt +o default 2>/dev/null\n"
          "    elif [[ ! $wants && $current == -* ]]; then\n"
          "        words=$options\n"
          "    elif ((COMP_CWORD == 1)); then\n"
          "        words='",
          stdout);
    for (size_t i = 0; verbs[i]; i++)
        printf(" %s", verbs[i]->name);
    puts("'\n"
         "    fi\n"
         "    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$current\")\n"
         "}\n"
         "complete -o default -F _spent spent");
}

static void write_zsh_option(const struct option_spec *option, const char *spelling)
{
    printf("        '*%s[", spelling);
    put_quoted(option->help, "[]\\");
    putchar(']');
    if (option->value)
        printf(option->choices      ? ":%s:(%s)"
               : takes_file(option) ? ":%s:_files"
                                    : ":%s: ",
               option->value, option->choices);
    puts("' \\");
}

static void write_zsh_verb(const struct verb *verb)
{
    printf("%s)\n%s    _arguments -S \\\n", verb->name ?: "*",
           verb->name ? "    shift words\n    ((CURRENT--))\n" : "");
    EACH_GROUP (group, verb) {
        EACH_SHOWN_OPTION (option, group) {
            SCOPED_FREE char *spelling = format_text("--%s%s", option->name,
                                                     option->is_value_optional ? "=-"
                                                     : option->value           ? "="
                                                                               : "");
            write_zsh_option(option, spelling);
            if (option->letter)
                write_zsh_option(option, (char[]){'-', option->letter, '\0'});
        }
    }
    printf("        '%s'\n    ;;\n", verb->runs_command ? "*:::command:_normal" : "*:file:_files");
}

void write_zsh_completion(void)
{
    puts("#compdef spent\n"
         "if ((CURRENT == 2)) && [[ $PREFIX != -* && $PREFIX != */* ]]; then\n"
         "    local -a verbs=(");
    for (size_t i = 0; verbs[i]; i++) {
        printf("        '%s:", verbs[i]->name);
        put_quoted(verbs[i]->purpose, "");
        puts("'");
    }
    puts("    )\n    _describe verb verbs\n    return\nfi\ncase $words[2] in");
    for_each_verb(write_zsh_verb);
    puts("esac");
}

static void write_fish_verb(const struct verb *verb)
{
    if (verb->name) {
        printf("complete -c spent -n __spent_wants_verb -f -a %s -d '", verb->name);
        put_quoted(verb->purpose, "");
        puts("'");
    }
    EACH_GROUP (group, verb) {
        EACH_SHOWN_OPTION (option, group) {
            printf("complete -c spent -n '__spent_is %s' -l %s", verb->name ?: "none", option->name);
            if (option->letter)
                printf(" -s %c", option->letter);
            if (takes_word(option))
                printf(takes_file(option) ? " -r -F" : " -x -a '%s'", option->choices ?: "");
            fputs(" -d '", stdout);
            put_quoted(option->help, "\\");
            puts("'");
        }
    }
}

void write_fish_completion(void)
{
    fputs("function __spent_wants_verb\n"
          "    test (count (commandline -opc)) = 1\n"
          "end\n"
          "function __spent_is\n"
          "    set -l words (commandline -opc)\n"
          "    contains -- -- $words; and return 1\n"
          "    contains -- \"$words[2]\"",
          stdout);
    for (size_t i = 0; verbs[i]; i++)
        printf(" %s", verbs[i]->name);
    puts("; or set words[2] none\n"
         "    test $words[2] = $argv[1]\n"
         "end\n"
         "function __spent_command\n"
         "    set -l words (commandline -opc) (commandline -ct)\n"
         "    set -e words[1..(contains -i -- -- $words)]\n"
         "    complete -C \"$words\"\n"
         "end\n"
         "complete -c spent -n 'contains -- -- (commandline -opc)' -a '(__spent_command)'");
    for_each_verb(write_fish_verb);
}
