/* V8, as in Node.js. */
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "binary/traits.h"
#include "runtime/runtime.h"

#define AGENT "spent-node.cjs"
#define OPTIONS_VARIABLE "NODE_OPTIONS"

static bool is_interpreter(const char *builtin)
{
    return strstr(builtin, "InterpreterEntry") || text_ends_with(builtin, "Handler");
}

static enum category categorise(const char *function)
{
    static const char *const collector[] = {"Heap::CollectGarbage",
                                            "Heap::PerformGarbageCollection",
                                            "Heap::StartIncrementalMarking",
                                            "Scavenger",
                                            "MarkCompactCollector::",
                                            "MinorMarkSweep",
                                            "MinorMarkCompact",
                                            "ConcurrentMarking::",
                                            "IncrementalMarking::Step",
                                            "IncrementalMarkingJob::",
                                            "Sweeper::",
                                            "PageEvacuationJob",
                                            "PointersUpdatingJob",
                                            "Unmapper::",
                                            "ArrayBufferSweeper::Sweeping",
                                            NULL};
    const char *own_name = text_starts_with(function, "v8::internal::") ? function + strlen("v8::internal::") : "";
    if (text_starts_with_any(own_name, collector))
        return CATEGORY_GC;
    return text_starts_with(function, "Builtins_") && is_interpreter(function) ? CATEGORY_INTERPRETER
                                                                               : CATEGORY_RUNTIME;
}

/* Takes ":NUMBER" off the end. */
static bool strip_number(char *text, u32 *number)
{
    char *colon = strrchr(text, ':');
    u64 value;
    if (!colon || !parse_unsigned(colon + 1, &value))
        return false;
    *colon = '\0';
    *number = (u32)value;
    return true;
}

/* "get size /my app/x.js:6:15": both parts may have spaces. */
static void split_position(const char *text, struct code_description *description)
{
    static const char *const starts[] = {" /", " file:", " node:", " http", " [", NULL};
    SCOPED_FREE char *name = copy_text(text);
    char *space = strchr(name, ' ');
    if (space && strip_number(name, &description->line)) {
        strip_number(name, &description->line);
        while (strchr(space + 1, ' ') && !text_starts_with_any(space, starts))
            space = strchr(space + 1, ' ');
        *space = '\0';
        const char *file = space + 1 + (text_starts_with(space, " file:///") ? strlen("file://") : 0);
        description->file = *file ? copy_text(file) : NULL;
    }
    description->name = *name               ? TAKE(name)
                        : description->file ? format_text("(anonymous %s:%" PRIu32 ")",
                                                          path_base_name(description->file), description->line)
                                            : copy_text("(anonymous)");
}

static void describe_function(const char *text, bool is_interpreted, struct code_description *description)
{
    static const char marks[] = "~^+*";
    static const char *const tiers[] = {"interpreted", "baseline", "mid-tier", "optimised"};
    text += text[0] == 'o' && text[1] && strchr("+*", text[1]); /* entered from a running loop */
    const char *mark = *text ? strchr(marks, *text) : NULL;
    text += mark ? 1 + (text[1] == '\'') : 0;
    description->tier = mark ? tiers[mark - marks] : is_interpreted ? tiers[0] : NULL;
    description->category = description->tier == tiers[0] ? CATEGORY_INTERPRETER : CATEGORY_JIT;
    split_position(text, description);
}

/* V8 calls one handler both "Ldar.Wide" and "LdarWideHandler". */
static char *own_code_name(const char *name)
{
    struct buffer text = {0};
    bool is_handler = text_starts_with(name, "BytecodeHandler:");
    for (; *name && !(is_handler && text_equals(name, "Handler")); name++)
        if (!is_handler || *name != '.')
            buffer_add_char(&text, *name);
    return buffer_take_text(&text);
}

static bool describe(const char *name, struct code_description *description)
{
    static const char *const functions[] = {
        "JS:", "Eval:", "Script:", "LazyCompile:", "Function:", "InterpretedFunction:", NULL};
    static const char *const own[] = {"Builtin:", "BytecodeHandler:", "Stub:", "Handler:", NULL};
    if (text_starts_with_any(name, functions) && strchr(name, ':')[1] != ':') {
        describe_function(strchr(name, ':') + 1, *name == 'I', description);
    } else if (text_starts_with_any(name, own)) {
        description->name = own_code_name(name);
        description->category = text_starts_with(name, "BytecodeHandler:") || strstr(name, "InterpreterEntry")
                                    ? CATEGORY_INTERPRETER
                                    : CATEGORY_RUNTIME;
        description->is_guest = false;
        /* They mostly build no frame, and leave by a jump. */
        description->follow_options = FOLLOW_JUMPS_RETURN;
    } else if (text_starts_with(name, "RegExp:") || text_starts_with(name, "RegExp.")) {
        description->name = copy_text(name);
    } else {
        return false;
    }
    description->keeps_frame_pointer = true;
    return true;
}

bool is_node(const struct binary *program)
{
    const char *name = path_base_name(program->path);
    return text_starts_with(name, "node") && (binary_mentions_symbol(program, "node_module_register") ||
                                              binary_mentions_symbol(program, "_ZN4node5StartEiPPc"));
}

/* V8's own switches give lines and code, but only when a buffer of 2 MB is full. The agent gives names at once. */
static bool prepare_launch(struct launch *launch, const struct binary *program)
{
    if (!is_node(program))
        return false;
    SCOPED_FREE char *agent = find_agent(launch, AGENT);
    const char *words[] = {"--require",   agent, "--perf-prof", "--perf-prof-delete-file", "--no-logfile-per-isolate",
                           "--logfile=+", NULL};
    /* They would take over a log of the user's. V8 prints its log if it cannot make a temporary file, and old releases
     * do not know them. */
    static const char *const logs[] = {"--prof", "--perf", "--log", NULL};
    bool may_log = !access("/tmp", W_OK) && !text_contains_any(getenv(OPTIONS_VARIABLE) ?: "", logs) &&
                   (binary_mentions_symbol(program, "node_api_create_syntax_error") ||
                    !binary_mentions_symbol(program, "node_module_register"));
    for (char **word = launch->arguments.items + 1; *word; word++)
        may_log &= !text_starts_with_any(*word, logs);
    words[2] = may_log ? words[2] : NULL;
    if (agent)
        launch_add_arguments(launch, words);
    return true;
}

static const char *prepare_wrapper(struct launch *launch)
{
    SCOPED_FREE char *agent = find_agent(launch, AGENT);
    SCOPED_FREE char *words = agent ? format_text("--require \"%s\"", agent) : NULL;
    if (words)
        launch_extend_variable(launch, OPTIONS_VARIABLE, words);
    return words ? OPTIONS_VARIABLE : NULL;
}

const struct runtime v8_runtime = {"V8",
                                   (const char *const[]){"libnode.so", NULL},
                                   (const char *const[]){"v8::internal::", "node::Start", NULL},
                                   categorise,
                                   describe,
                                   .prepare_launch = prepare_launch,
                                   .prepare_wrapper = prepare_wrapper};
