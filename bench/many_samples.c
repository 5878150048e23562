/* many_samples COUNT: writes a made-up profile of 16 threads and 200,000 stacks to standard output. */
#include <unistd.h>

#include "base/os.h"
#include "base/text.h"
#include "format/spent_writer.h"

enum { FUNCTIONS = 5000, STACKS = 200000, THREADS = 16, SAMPLES_PER_CHUNK = 100000 };

/* Small numbers are the commoner, as hot code is. */
static u32 skewed(u64 *seed, u32 limit)
{
    u64 first = hash_number(++*seed) % limit, second = hash_number(++*seed) % limit;
    return (u32)(first * second / limit * (hash_number(++*seed) % limit) / limit);
}

static void add_dictionaries(struct builder *builder, u64 samples, u64 *seed)
{
    builder_append(builder, TABLE_RUNS,
                   &(struct run){.duration = samples / THREADS * NS_PER_MS, .flags = RUN_COMPLETE});
    builder_append(builder, TABLE_METRICS,
                   &(struct metric){builder_text(builder, CPU_METRIC), builder_text(builder, NANOSECONDS),
                                    METRIC_SAMPLED, METRIC_HAS_STACKS | METRIC_HAS_TIMES});
    for (u32 i = 1; i <= THREADS; i++) {
        struct entity thread = {.kind = ENTITY_THREAD, .name = builder_text(builder, "worker"), .number = i};
        builder_append(builder, TABLE_CONTEXTS,
                       &(struct context){.thread = builder_append(builder, TABLE_ENTITIES, &thread)});
    }
    for (u32 i = 0; i < FUNCTIONS; i++) {
        SCOPED_FREE char *name = format_text("function_%" PRIu32, i);
        builder_marker_location(builder, name, FUNCTION_NAMED);
    }
    for (u32 count; (count = (u32)builder->profile->nodes.count) <= STACKS;)
        builder_node(builder, (u32)(hash_number(++*seed) % count), 1 + skewed(seed, FUNCTIONS));
}

int main(int count, char **words)
{
    u64 samples, seed = 0;
    if (count != 2 || !parse_unsigned(words[1], &samples))
        return 2;
    SCOPED(profile_deinit) struct profile profile;
    profile_init(&profile);
    SCOPED(builder_deinit) struct builder builder;
    builder_init(&builder, &profile);
    add_dictionaries(&builder, samples, &seed);
    SCOPED(spent_writer_deinit) struct spent_writer writer = {0};
    for (u64 i = 1; i <= samples; i++) {
        builder_sample(&builder, &(struct sample){i / THREADS * NS_PER_MS, NS_PER_MS, 1, 1 + i % THREADS,
                                                  1 + skewed(&seed, STACKS), 0, 1});
        if (i % SAMPLES_PER_CHUNK && i != samples)
            continue;
        SCOPED_BUFFER(bytes);
        spent_writer_take(&writer, &builder);
        spent_writer_emit(&writer, &bytes);
        if (write_fully(STDOUT_FILENO, bytes.bytes, bytes.size))
            return 1;
    }
    return 0;
}
