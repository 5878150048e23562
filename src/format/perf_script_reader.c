/* The text that `perf script` prints. */
#include <ctype.h>

#include "base/text.h"
#include "binary/demangle.h"
#include "format/importer.h"
#include "format/text_lines.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"

/* COMMAND [PID/]TID [[CPU]] [TIME:] [PERIOD] [EVENT:] [the leaf, or a tracepoint's fields] */
struct heading {
    const char *command, *event;
    u32 pid, tid;
    u64 time, period;
    bool has_time, has_period;
    char *rest;
};

struct reader {
    struct builder *builder;
    struct map metrics, locations; /* by the hash of the text */
    VECTOR(struct sample) samples;
    id_vector stack; /* of the last sample, from the leaf up */
    u32 leaf;        /* from its heading */
    bool is_in_sample, is_cut;
};

static void reader_deinit(struct reader *reader)
{
    map_deinit(&reader->metrics);
    map_deinit(&reader->locations);
    vector_deinit(&reader->samples);
    vector_deinit(&reader->stack);
}

static size_t word_length(const char *word)
{
    return strcspn(word, " \t");
}

static char *next_word(char *word)
{
    word += word_length(word);
    return word + strspn(word, " \t");
}

static bool is_made_of(const char *word, const char *characters)
{
    return *word && strspn(word, characters) == word_length(word);
}

static bool is_time(const char *word)
{
    return is_made_of(word, DIGITS ".:") && isdigit((u8)*word) && word[word_length(word) - 1] == ':' &&
           word[strspn(word, DIGITS)] == '.';
}

static bool is_thread(const char *word)
{
    return is_made_of(word, DIGITS "/-");
}

static char *after_thread(char *word)
{
    word = next_word(word);
    word = *word == '[' && is_made_of(word, "[-]" DIGITS) ? next_word(word) : word;
    return is_made_of(word, "KUHGg") ? next_word(word) : word;
}

static bool is_event(const char *word)
{
    return isalpha((u8)*word) && word[word_length(word) - 1] == ':';
}

/* A command may have spaces and numbers in it, so the thread is the number that the other fields follow. */
static char *find_thread(char *line)
{
    for (char *word = next_word(line); *word; word = next_word(word))
        if (is_thread(word) && is_time(after_thread(word)))
            return word;
    for (char *word = next_word(line); *word; word = next_word(word)) {
        char *rest = after_thread(word);
        if (is_thread(word) && (!*rest || is_event(rest) || (is_made_of(rest, DIGITS) && is_event(next_word(rest)))))
            return word;
    }
    return NULL;
}

static bool parse_heading(char *line, struct heading *heading)
{
    char *thread = find_thread(line), *end;
    if (!thread)
        return false;
    *heading = (struct heading){line, "samples", .rest = after_thread(thread)};
    heading->tid = (u32)strtol(thread, &end, 10);
    if (*end == '/') {
        heading->pid = heading->tid;
        heading->tid = (u32)strtol(end + 1, NULL, 10);
    }
    while (strchr(" \t", thread[-1]))
        thread--;
    *thread = '\0';
    if ((heading->has_time = is_time(heading->rest))) {
        heading->time = strtoull(heading->rest, &end, 10) * NS_PER_S;
        for (u64 place = NS_PER_S / 10; isdigit((u8) * ++end); place /= 10)
            heading->time += (u64)(*end - '0') * place;
        heading->rest = next_word(heading->rest);
    }
    char *following = next_word(heading->rest);
    if ((heading->has_period = is_made_of(heading->rest, DIGITS) &&
                               (!*following || is_event(following) ||
                                (is_made_of(following, HEX_DIGITS) && !strchr("(", *next_word(following)))))) {
        heading->period = strtoull(heading->rest, NULL, 10);
        heading->rest = following;
    }
    if (is_event(heading->rest)) {
        heading->event = heading->rest;
        end = heading->rest + word_length(heading->rest) - 1;
        heading->rest = next_word(heading->rest);
        *end = '\0';
    }
    return true;
}

/* Cuts " (module)" off the line. Both parts may hold brackets. */
static const char *take_module(char *text)
{
    size_t at = strlen(text), depth = 0;
    while (at && (depth || text[at - 1] == ')')) {
        at--;
        depth += (size_t)((text[at] == ')') - (text[at] == '('));
        if (!depth && (!at || text[at - 1] == ' ')) {
            text[strlen(text) - 1] = '\0';
            text[at - (at > 0)] = '\0';
            return text + at + 1;
        }
        if (!depth)
            break;
    }
    return "";
}

/* ADDRESS [SYMBOL[+0xOFFSET]] [(MODULE)] */
static u32 frame_location(struct reader *reader, char *line)
{
    u64 key = hash_bytes(line, strlen(line));
    if (map_get(&reader->locations, key))
        return (u32)map_get(&reader->locations, key);
    struct builder *builder = reader->builder;
    char *symbol = next_word(line);
    const char *path = take_module(symbol);
    char *offset = strrchr(symbol, '+');
    if (offset && text_starts_with(offset, "+0x") && is_made_of(offset + strlen("+0x"), HEX_DIGITS))
        *offset = '\0';
    bool is_kernel = text_starts_with(path, "[kernel") || strstr(path, "vmlinux") || text_ends_with(path, ".ko") ||
                     text_starts_with(strstr(path_base_name(path), ".ko") ?: "", ".ko.") ||
                     (word_length(line) == 16 && text_starts_with(line, "ffff"));
    bool is_generated = text_starts_with(path, "/tmp/perf-") || strstr(path, "/jitted-");
    bool is_nameless = !*symbol || text_equals(symbol, UNKNOWN_NAME);
    SCOPED_FREE char *name =
        is_mangled(symbol) ? readable_name(symbol) : copy_text(is_nameless ? UNKNOWN_NAME : symbol);
    struct function function = {.name = builder_text(builder, name),
                                .kind = is_nameless ? FUNCTION_NAMELESS : FUNCTION_NAMED,
                                .category = is_kernel      ? CATEGORY_KERNEL
                                            : is_generated ? CATEGORY_JIT
                                                           : CATEGORY_NATIVE};
    if (!text_is_one_of(path, (const char *[]){"", UNKNOWN_NAME, "inlined", NULL}))
        function.module =
            builder_intern(builder, TABLE_MODULES,
                           &(struct module){builder_text(builder, path), .kind = is_kernel      ? MODULE_KERNEL
                                                                                 : is_generated ? MODULE_ANONYMOUS
                                                                                                : MODULE_FILE});
    u32 location = builder_function_location(builder, &function);
    map_put(&reader->locations, key, location);
    return location;
}

static void end_sample(struct reader *reader)
{
    if (!reader->is_in_sample)
        return;
    struct builder *builder = reader->builder;
    u32 node = 0;
    if (!reader->stack.count || reader->is_cut)
        node = builder_node(builder, 0, builder_marker_location(builder, CUT_NAME, FUNCTION_CUT));
    if (!reader->stack.count) {
        vector_push(&reader->stack, reader->leaf ?: builder_marker_location(builder, UNKNOWN_NAME, FUNCTION_MARKER));
    }
    while (reader->stack.count)
        node = builder_node(builder, node, reader->stack.items[--reader->stack.count]);
    vector_last(&reader->samples)->node = node;
    reader->is_in_sample = false;
}

static void begin_sample(struct reader *reader, const struct heading *heading)
{
    struct builder *builder = reader->builder;
    u64 key = hash_bytes(heading->event, strlen(heading->event));
    if (!map_get(&reader->metrics, key)) {
        bool is_clock = heading->has_period &&
                        text_starts_with_any(heading->event, (const char *[]){"cpu-clock", "task-clock", NULL});
        map_put(&reader->metrics, key,
                add_imported_metric(builder, heading->event, is_clock ? NANOSECONDS : "count", METRIC_SAMPLED,
                                    heading->has_time ? METRIC_HAS_TIMES : 0));
    }
    struct context context = imported_context(builder, heading->command, heading->pid, heading->command, heading->tid);
    vector_push(&reader->samples, (struct sample){heading->time, heading->has_period ? heading->period : 1, 1,
                                                  builder_intern(builder, TABLE_CONTEXTS, &context),
                                                  .metric = (u32)map_get(&reader->metrics, key)});
    reader->leaf = is_made_of(heading->rest, HEX_DIGITS) ? frame_location(reader, heading->rest) : 0;
    reader->is_in_sample = true;
}

static bool has_time(char *line)
{
    char *thread = find_thread(line);
    return thread && is_time(after_thread(thread));
}

/* No frame has a thread followed by a time or an event. */
static bool has_time_or_event(char *line)
{
    char *thread = find_thread(line), *rest = thread ? after_thread(thread) : NULL;
    return rest && (is_time(rest) || is_event(rest) || (is_made_of(rest, DIGITS) && is_event(next_word(rest))));
}

static struct error *read_line(struct reader *reader, const struct text_lines *lines)
{
    char *text = lines->text;
    struct heading heading;
    if (!*text || (*text == '#' && !has_time(text)))
        return NULL;
    /* A command is indented too, where there are no call chains, and may be spelled like an address. */
    if (reader->is_in_sample && (lines->indent || text_ends_with(text, ")")) && !has_time_or_event(text) &&
        (is_made_of(text, HEX_DIGITS) || !find_thread(text))) {
        /* Any other line gives the source of the frame before it. */
        if (is_made_of(text, HEX_DIGITS))
            vector_push(&reader->stack, frame_location(reader, text));
        return NULL;
    }
    end_sample(reader);
    const char *loss = strstr(text, "PERF_RECORD_LOST lost ");
    if (loss)
        builder_append(reader->builder, TABLE_LOSSES,
                       &(struct loss){0, strtoull(loss + strlen("PERF_RECORD_LOST lost "), NULL, 10)});
    if (strstr(text, "PERF_RECORD_"))
        return NULL;
    if (!parse_heading(text, &heading))
        return error_advise(
            error_failure("line %" PRIu64 " is neither a sample nor a frame of `perf script`", lines->number),
            "Keep perf's messages out of the file, or give spent the perf.data itself.");
    begin_sample(reader, &heading);
    return NULL;
}

static struct error *read_script(struct input *input, const struct load_options *options, struct builder *builder)
{
    (void)options;
    SCOPED(text_lines_deinit) struct text_lines lines = {input};
    SCOPED(reader_deinit) struct reader reader = {builder};
    while (text_lines_next(&lines)) {
        bool is_whole_line = !lines.is_unfinished || (!*lines.text && !lines.indent) ||
                             (text_ends_with(lines.text, ")") && strstr(lines.text, " ("));
        if (!is_whole_line && reader.samples.count) {
            /* A stack that lacks its outer frames would pass for a whole one. */
            reader.is_cut = lines.indent > 0;
            note_early_end(builder, input, "cut short");
            break;
        }
        TRY(read_line(&reader, &lines));
    }
    TRY(text_lines_failure(&lines));
    end_sample(&reader);
    u64 first = UINT64_MAX, last = 0;
    VECTOR_EACH (sample, &reader.samples) {
        first = MIN(first, sample->time);
        last = MAX(last, sample->time);
    }
    VECTOR_EACH (sample, &reader.samples) {
        sample->time -= first;
        builder_sample(builder, sample);
    }
    builder_append(builder, TABLE_RUNS, &(struct run){.duration = excess(last, first), .flags = RUN_COMPLETE});
    return NULL;
}

static bool is_sure_frame(char *line)
{
    return is_made_of(line, HEX_DIGITS) && text_ends_with(line, ")") && strstr(line, " (");
}

static bool is_sure_heading(char *line)
{
    struct heading heading;
    return parse_heading(line, &heading) &&
           (heading.has_time || (!text_equals(heading.event, "samples") && !strchr(heading.command, ';') &&
                                 (!*heading.rest || is_sure_frame(heading.rest))));
}

static bool recognises_script(struct cursor head)
{
    return head_lines_fit(head, 1, is_sure_heading) || head_lines_fit(head, 2, is_sure_frame);
}

const struct importer perf_script_importer = {recognises_script, read_script};
