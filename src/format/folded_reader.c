/* Folded stacks: root;...;leaf WEIGHT. */
#include <math.h>

#include "base/text.h"
#include "format/importer.h"
#include "format/text_lines.h"

enum { SHORT_LINE = 4096 };
static const double FRACTION_SCALE = 1e6;

struct weighted_stack {
    u64 whole;
    double fraction;
    u32 node;
};

/* Cuts the weight off the line. */
static bool take_weight(char *line, struct weighted_stack *stack)
{
    char *start = line + strlen(line);
    while (start > line && !strchr(" \t", start[-1]))
        start--;
    double number = 0;
    bool is_integer = parse_unsigned(start, &stack->whole);
    if (start == line || (!is_integer && !(parse_decimal(start, &number) && number >= 0 && number < 0x1p63)))
        return false;
    stack->whole = is_integer ? stack->whole : (u64)number;
    stack->fraction = number - floor(number);
    while (start > line && strchr(" \t", start[-1]))
        start--;
    *start = '\0';
    return true;
}

/* The suffixes are those of the flame graph tools: kernel, compiled just in time, and inlined. */
static u32 frame_location(struct builder *builder, char *name)
{
    struct function function = {.category = text_ends_with(name, "_[k]")   ? CATEGORY_KERNEL
                                            : text_ends_with(name, "_[j]") ? CATEGORY_JIT
                                                                           : CATEGORY_NATIVE};
    if (function.category || text_ends_with(name, "_[i]"))
        name[strlen(name) - strlen("_[k]")] = '\0';
    function.name = builder_text(builder, *name ? name : UNKNOWN_NAME);
    function.kind = imported_function_kind(name);
    return builder_function_location(builder, &function);
}

typedef VECTOR(struct weighted_stack) stack_vector;

static struct error *store_stacks(const stack_vector *stacks, bool has_fractions, struct builder *builder)
{
    u32 metric = add_imported_metric(builder, has_fractions ? "millionths" : "samples", "count", METRIC_SAMPLED, 0);
    if (has_fractions)
        builder_note(builder, NOTE_METHOD, "The weights have fractions, so they are counted in millionths.");
    VECTOR_EACH (stack, stacks) {
        u64 value = stack->whole;
        if (has_fractions && __builtin_mul_overflow(value, (u64)FRACTION_SCALE, &value))
            return error_failure("its weights are too large to have fractions");
        builder_sample(builder, &(struct sample){.value = value + (u64)round(stack->fraction * FRACTION_SCALE),
                                                 .count = stack->whole + (stack->fraction > 0),
                                                 .node = stack->node,
                                                 .metric = metric});
    }
    builder_append(builder, TABLE_RUNS, &(struct run){.flags = RUN_COMPLETE});
    return NULL;
}

static struct error *read_folded(struct input *input, const struct load_options *options, struct builder *builder)
{
    (void)options;
    SCOPED(text_lines_deinit) struct text_lines lines = {input};
    SCOPED(vector_deinit) stack_vector stacks = {0};
    bool has_fractions = false, has_two_weights = true;
    while (text_lines_next(&lines)) {
        /* A private method of JavaScript starts with # too. */
        if (!*lines.text || (*lines.text == '#' && (lines.text[1] == ' ' || !strchr(lines.text, ';'))))
            continue;
        struct weighted_stack stack = {0};
        bool is_whole = take_weight(lines.text, &stack) && !(lines.is_unfinished && input->fault);
        if (!is_whole && lines.is_unfinished && stacks.count) {
            note_early_end(builder, input, "cut short");
            break;
        }
        if (!is_whole)
            return error_advise(error_failure("line %" PRIu64 " does not end in a weight", lines.number),
                                "Each line of folded stacks looks like: main;parse;lex 12");
        const char *blank = strrchr(lines.text, ' ');
        has_two_weights &= blank && parse_unsigned(blank + 1, &(u64){0});
        for (char *rest = lines.text, *name; (name = strsep(&rest, ";")) && (*name || rest);)
            stack.node = builder_node(builder, stack.node, frame_location(builder, name));
        has_fractions |= stack.fraction > 0;
        vector_push(&stacks, stack);
    }
    TRY(text_lines_failure(&lines));
    if (has_two_weights && stacks.count > 1)
        builder_note(builder, NOTE_WARNING,
                     "Each line of %s ends in two numbers, and only the last is taken as its weight. To compare two "
                     "profiles, use spent diff.",
                     input->name);
    return store_stacks(&stacks, has_fractions, builder);
}

static bool is_stack(char *line)
{
    for (const char *at = line; *at; at++)
        if ((u8)*at < ' ' && *at != '\t' && *at != '\033')
            return false;
    return (strlen(line) > SHORT_LINE && strchr(line, ';') && *line != '{') ||
           take_weight(line, &(struct weighted_stack){0});
}

static bool recognises_folded(struct cursor head)
{
    return head_lines_fit(head, 1, is_stack);
}

const struct importer folded_importer = {recognises_folded, read_folded};
