/* Turns the records of a perf.data into samples with stacks. */
#include "base/os.h"
#include "base/text.h"
#include "format/perf/tasks.h"
#include "model/event_names.h"
#include "unwind/walk.h"

enum { BRANCH_SIZE = 24, BRANCH_HAS_INDEX = 1 << 17, BRANCH_HAS_COUNTERS = 1 << 19, MISC_FILTERED_OUT = 1 << 15 };

/* perf stamps the sums of --off-cpu with a time that sorts last. */
static const u64 CONTEXT_USER_DEFERRED = (u64)-640, OFF_CPU_STAMP = UINT64_MAX << 32;

struct perf_sample {
    u64 address, period;
    u32 pid, tid;
    struct cursor counts, chain, registers, stack;
    bool is_64_bits;
};

struct reader {
    struct frame_visitor visitor;
    struct builder *builder;
    struct perf_file file;
    struct perf_code code;
    struct perf_tasks tasks;
    struct map counts; /* the last value of each counter that is read with the samples */
    const struct perf_task *process;
    id_vector stack; /* locations from the leaf up */
    u64 start, end, unreadable;
    bool used_frame_pointers, lacks_callers, has_deferred_chains, was_throttled;
};

static void reader_deinit(struct reader *reader)
{
    perf_tasks_deinit(&reader->tasks);
    perf_code_deinit(&reader->code);
    perf_file_deinit(&reader->file);
    map_deinit(&reader->counts);
    vector_deinit(&reader->stack);
}

static struct cursor take_items(struct cursor *body, u64 count, u64 size)
{
    return cursor_part(body, count > UINT16_MAX ? UINT64_MAX : count * size);
}

static size_t format_size(const struct perf_event_attr *attributes, u64 fields)
{
    return sizeof(u64) * (size_t)__builtin_popcountll(attributes->read_format & fields);
}

static bool parse_sample(const struct perf_file_event *event, struct cursor body, struct perf_sample *sample)
{
    const struct perf_event_attr *attributes = &event->attributes;
    u64 has = attributes->sample_type;
    *sample = (struct perf_sample){0};
    take_items(&body, perf_field_count(event, PERF_SAMPLE_IDENTIFIER), sizeof(u64));
    sample->address = has & PERF_SAMPLE_IP ? cursor_u64(&body) : 0;
    sample->pid = has & PERF_SAMPLE_TID ? cursor_u32(&body) : 0;
    sample->tid = has & PERF_SAMPLE_TID ? cursor_u32(&body) : 0;
    take_items(&body,
               perf_field_count(event, PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                                           PERF_SAMPLE_CPU),
               sizeof(u64));
    sample->period = has & PERF_SAMPLE_PERIOD ? cursor_u64(&body) : attributes->freq ? 1 : attributes->sample_period;
    size_t times = format_size(attributes, PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING),
           each = sizeof(u64) + format_size(attributes, PERF_FORMAT_ID | FORMAT_LOST);
    if ((has & PERF_SAMPLE_READ) && (attributes->read_format & PERF_FORMAT_GROUP)) {
        u64 count = cursor_u64(&body);
        cursor_take(&body, times);
        sample->counts = take_items(&body, count, each);
    } else if (has & PERF_SAMPLE_READ) {
        cursor_take(&body, times + each);
    }
    if (has & PERF_SAMPLE_CALLCHAIN)
        sample->chain = take_items(&body, cursor_u64(&body), sizeof(u64));
    if (has & PERF_SAMPLE_RAW)
        cursor_take(&body, cursor_u32(&body));
    if (has & PERF_SAMPLE_BRANCH_STACK) {
        take_items(&body, cursor_u64(&body),
                   BRANCH_SIZE + (attributes->branch_sample_type & BRANCH_HAS_COUNTERS ? sizeof(u64) : 0));
        cursor_take(&body, attributes->branch_sample_type & BRANCH_HAS_INDEX ? sizeof(u64) : 0);
    }
    u64 abi = has & PERF_SAMPLE_REGS_USER ? cursor_u64(&body) : 0;
    sample->is_64_bits = abi == PERF_SAMPLE_REGS_ABI_64;
    if (abi)
        sample->registers = take_items(&body, (u64)__builtin_popcountll(attributes->sample_regs_user), sizeof(u64));
    if (has & PERF_SAMPLE_STACK_USER)
        sample->stack = cursor_part(&body, cursor_u64(&body));
    u64 filled = sample->stack.left ? cursor_u64(&body) : 0;
    sample->stack.left = MIN(sample->stack.left, filled);
    return !body.overrun;
}

static bool add_frame(struct reader *reader, bool is_kernel, u64 address)
{
    const struct perf_mapping *mapping =
        perf_task_mapping(is_kernel ? &reader->tasks.kernel : reader->process, address);
    if (mapping)
        vector_push(&reader->stack,
                    perf_code_location(&reader->code, mapping->object, address - mapping->start + mapping->offset));
    else if (is_kernel || !reader->stack.count)
        vector_push(&reader->stack, builder_function_location(
                                        reader->builder,
                                        &(struct function){.name = builder_text(reader->builder, UNKNOWN_NAME),
                                                           .kind = FUNCTION_MARKER,
                                                           .category = is_kernel ? CATEGORY_KERNEL : CATEGORY_NATIVE}));
    return mapping || is_kernel;
}

static const struct unwind_rule *visit_frame(struct frame_visitor *visitor, struct frame_position position)
{
    struct reader *reader = (struct reader *)visitor;
    const struct perf_mapping *mapping = perf_task_mapping(reader->process, position.address);
    const struct unwind_rule *rule =
        mapping ? perf_code_rule(&reader->code, mapping->object, position.address - mapping->start + mapping->offset,
                                 position.in_call)
                : NULL;
    if (rule && rule->is_signal_frame)
        vector_push(&reader->stack, builder_marker_location(reader->builder, SIGNAL_FRAME_NAME, FUNCTION_MARKER));
    else if (!rule || rule->kind != RULE_FALSE_RETURN)
        add_frame(reader, false, position.address + (rule && rule->is_planted));
    return rule && rule->switches_stack ? NULL : rule;
}

/* A chain of frame pointers just stops, so only the place where it does tells whether it is whole. */
static bool ends_at_root(const struct reader *reader, size_t user_frames)
{
    static const char *const roots[] = {"_start",       "__libc_start_",  "start_thread", "clone", "__clone",
                                        "__GI___clone", "runtime.goexit", "_dl_start",    NULL};
    const struct profile *profile = reader->builder->profile;
    const struct function *last =
        &profile->functions.items[profile_real_function(profile, *vector_last(&reader->stack))];
    if (last->kind == FUNCTION_NAMED)
        return text_starts_with_any(profile_text(profile, last->name), roots);
    return user_frames > 2 && text_starts_with_any(profile_module_name(profile, last->module),
                                                   (const char *[]){"libc.so", "libc-2", "libpthread", NULL});
}

/* Returns how many frames are of user code. An address in no mapping ends it, since all beyond is rubbish. */
static size_t add_chain(struct reader *reader, const struct perf_sample *sample, bool is_kernel, bool wants_user)
{
    size_t user_frames = 0;
    bool is_first = true, is_chain_in_kernel = is_kernel;
    for (struct cursor chain = sample->chain; chain.left;) {
        u64 address = cursor_u64(&chain);
        reader->has_deferred_chains |= address == CONTEXT_USER_DEFERRED;
        if (address == CONTEXT_USER_DEFERRED)
            break;
        if (address >= (u64)PERF_CONTEXT_MAX) {
            is_chain_in_kernel = address != (u64)PERF_CONTEXT_USER && address != (u64)PERF_CONTEXT_GUEST_USER;
            is_first = true;
            continue;
        }
        /* A chain starts where the interrupt came, which for a precise event is later; and it may leave out the kernel.
         */
        if (!reader->stack.count && sample->address && is_chain_in_kernel == is_kernel)
            address = sample->address;
        else if (!reader->stack.count && sample->address && is_kernel)
            add_frame(reader, true, sample->address);
        if ((!is_chain_in_kernel && !wants_user) || !add_frame(reader, is_chain_in_kernel, address - !is_first))
            break;
        user_frames += !is_chain_in_kernel;
        is_first = false;
    }
    return user_frames;
}

static u32 stack_of(struct reader *reader, const struct perf_file_event *event, const struct perf_sample *sample,
                    bool is_kernel)
{
    reader->process = perf_tasks_find(&reader->tasks, sample->pid);
    struct registers registers;
    bool unwinds = sample->is_64_bits && sample->stack.left &&
                   registers_from_perf_mask(reader->file.architecture ?: "x86_64", event->attributes.sample_regs_user,
                                            sample->registers.at, &registers);
    size_t user_frames = add_chain(reader, sample, is_kernel, !unwinds);
    bool is_whole = sample->chain.left && reader->stack.count &&
                    (user_frames ? ends_at_root(reader, user_frames) : is_kernel && !reader->process->mappings.count);
    if (!reader->stack.count && (is_kernel || !unwinds))
        add_frame(reader, is_kernel, sample->address);
    if (unwinds) {
        struct stack_memory memory = {registers.value[ARCH_SP], sample->stack.at, sample->stack.left};
        is_whole = unwind_stack(&registers, &memory, &reader->visitor) == STACK_WHOLE;
    }
    reader->used_frame_pointers |= user_frames > 0;
    reader->lacks_callers |= !perf_field_count(event, PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER);
    u32 node = is_whole
                   ? 0
                   : builder_node(reader->builder, 0, builder_marker_location(reader->builder, CUT_NAME, FUNCTION_CUT));
    while (reader->stack.count)
        node = builder_node(reader->builder, node, reader->stack.items[--reader->stack.count]);
    return node;
}

/* Where a group's leader samples for all, each sample has the count of every member. */
static void add_group(struct reader *reader, const struct perf_file_event *leader, struct cursor counts, u32 tid,
                      struct sample sample)
{
    while (counts.left) {
        u64 count = cursor_u64(&counts), id = cursor_u64(&counts), place = map_get(&reader->file.event_ids, id);
        cursor_take(&counts, format_size(&leader->attributes, FORMAT_LOST));
        /* Each thread has its own copy of an inherited counter. */
        u64 counter = leader->attributes.inherit ? hash_number(id) ^ tid : id;
        sample.value = excess(count, map_get(&reader->counts, counter));
        sample.metric = place ? reader->file.events.items[place - 1].metric : 0;
        if (sample.value && sample.metric) {
            map_put(&reader->counts, counter, count);
            builder_sample(reader->builder, &sample);
        }
    }
}

static void read_sample(struct reader *reader, u16 misc, struct cursor body, u64 time)
{
    const struct perf_file_event *event = perf_file_event_of(&reader->file, body);
    struct perf_sample found;
    if (!event || !event->metric || !parse_sample(event, body, &found)) {
        reader->unreadable++;
        return;
    }
    time = time >= OFF_CPU_STAMP ? reader->end : time;
    if (!reader->builder->profile->samples.count)
        reader->start = time;
    reader->end = time;
    u16 mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;
    u32 node = stack_of(reader, event, &found, mode != PERF_RECORD_MISC_USER && mode != PERF_RECORD_MISC_GUEST_USER);
    struct sample sample = {
        time - reader->start, found.period, 1, perf_tasks_context(&reader->tasks, found.pid, found.tid), node, 0,
        event->metric};
    if (found.counts.left && (event->attributes.read_format & PERF_FORMAT_ID))
        add_group(reader, event, found.counts, found.tid, sample);
    else
        builder_sample(reader->builder, &sample);
}

static void add_metrics(struct reader *reader)
{
    VECTOR_EACH (event, &reader->file.events) {
        struct perf_event_choice choice = {.type = event->attributes.type, .config = event->attributes.config};
        if (choice.type == PERF_TYPE_SOFTWARE && choice.config == PERF_COUNT_SW_DUMMY && reader->file.events.count > 1)
            continue;
        perf_event_name(&choice);
        bool is_time =
            text_equals(event->name ?: "", "offcpu-time") ||
            (perf_event_is_clock(&choice) && (perf_field_count(event, PERF_SAMPLE_PERIOD) || !event->attributes.freq));
        event->metric =
            add_distinct_metric(reader->builder, event->name ?: choice.name, is_time ? NANOSECONDS : "count",
                                METRIC_SAMPLED, perf_field_count(event, PERF_SAMPLE_TIME) ? METRIC_HAS_TIMES : 0);
    }
}

/* The first event that has samples. */
static void choose_default(struct profile *profile)
{
    u32 first = UINT32_MAX;
    EACH_SAMPLE (sample, &profile->samples)
        first = MIN(first, sample->metric);
    if (first != UINT32_MAX)
        profile->metrics.items[first].flags |= METRIC_IS_DEFAULT;
}

static void add_notes(struct reader *reader, const char *name)
{
    struct builder *builder = reader->builder;
    if (reader->unreadable)
        builder_note(builder, NOTE_WARNING, "%s has %" PRIu64 " damaged samples, which are left out.", name,
                     reader->unreadable);
    if (reader->was_throttled)
        builder_note(builder, NOTE_WARNING, "The kernel throttled perf, so %s lacks samples. Use a lower -F.", name);
    if (reader->has_deferred_chains)
        builder_note(builder, NOTE_WARNING, "Deferred call chains are not read, so stacks end at the kernel's entry.");
    if (reader->lacks_callers)
        builder_note(builder, NOTE_METHOD, "perf recorded no callers. It does with --call-graph dwarf.");
    if (reader->used_frame_pointers)
        builder_note(builder, NOTE_METHOD,
                     "perf followed frame pointers, so a function that keeps none hides its caller.");
    if (reader->code.matched_by_inode)
        builder_note(builder, NOTE_METHOD,
                     "perf gave no build id for some files. Those were matched by machine, inode and age.");
}

/* A pipe has no age, but perf's clock runs from the machine's start. */
static u64 latest_end(const struct input *input, const struct perf_file *file)
{
    struct stat status;
    if (!fstat(input->descriptor, &status) && S_ISREG(status.st_mode))
        return timespec_ns(status.st_mtim);
    return clock_ns(CLOCK_REALTIME) - monotonic_ns() + (file->records.count ? vector_last(&file->records)->time : 0);
}

static struct error *read_perf_data(struct input *input, const struct load_options *options, struct builder *builder)
{
    (void)options;
    SCOPED(reader_deinit) struct reader reader = {{visit_frame}, builder};
    TRY(perf_file_read(input, builder, &reader.file));

    reader.code = (struct perf_code){builder, &reader.file, latest_end(input, &reader.file)};
    reader.tasks.code = &reader.code;
    add_metrics(&reader);
    /* Newer perfs tell of each loss twice: when it happens, and in a sum for each event. */
    u64 lost_records = 0, lost_samples = 0;
    VECTOR_EACH (record, &reader.file.records) {
        struct perf_event_header header;
        struct cursor body = perf_record_open(record->bytes, &header);
        if (header.type == PERF_RECORD_SAMPLE)
            read_sample(&reader, header.misc, body, record->time);
        else if (header.type == PERF_RECORD_LOST_SAMPLES)
            lost_samples += header.misc & MISC_FILTERED_OUT ? 0 : cursor_u64(&body);
        else if (header.type == PERF_RECORD_THROTTLE)
            reader.was_throttled = true;
        else if (header.type == PERF_RECORD_LOST && cursor_take(&body, sizeof(u64)))
            lost_records += cursor_u64(&body);
        else
            perf_tasks_follow(&reader.tasks, &header, body);
    }
    perf_code_finish(&reader.code);
    if (lost_records || lost_samples)
        builder_append(builder, TABLE_LOSSES, &(struct loss){0, MAX(lost_records, lost_samples)});
    choose_default(builder->profile);
    add_notes(&reader, input->name);
    builder_append(builder, TABLE_RUNS,
                   &(struct run){.duration = reader.end - reader.start,
                                 .command = builder_text(builder, buffer_text(&reader.file.command)),
                                 .flags = RUN_COMPLETE});
    return NULL;
}

static bool recognises_perf_data(struct cursor head)
{
    return head.left >= strlen("PERFILE2") && !memcmp(head.at, "PERFILE2", strlen("PERFILE2"));
}

const struct importer perf_data_importer = {recognises_perf_data, read_perf_data};
