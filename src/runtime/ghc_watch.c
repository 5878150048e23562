
#include <string.h>

#include <sys/resource.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/os.h"
#include "base/text.h"
#include "runtime/ghc.h"

enum { LOG, STATISTICS, PROFILE, FILE_COUNT };

struct ghc_watch {
    /* Our own nameless files, or the paths of the user's. */
    int descriptors[FILE_COUNT];
    char *paths[FILE_COUNT];
    char *folder; /* for the profile, whose name the runtime makes up */
    char *advice;
    u64 created;
};

static void add_words(const char *text, text_vector *words)
{
    SCOPED_FREE char *copy = copy_text(text ?: "");
    for (char *rest, *word = strtok_r(copy, " \t", &rest); word; word = strtok_r(NULL, " \t", &rest))
        vector_push(words, copy_text(word));
}

static void list_users_flags(const struct launch *launch, const struct ghc_program *program, text_vector *flags)
{
    add_words(program->built_in_options, flags);
    add_words(getenv("GHCRTS"), flags);
    bool is_flag = false;
    for (char **word = launch->arguments.items + 1; *word && !text_equals(*word, "--RTS") && !text_equals(*word, "--");
         word++) {
        if (text_equals(*word, "+RTS") || text_equals(*word, "-RTS"))
            is_flag = **word == '+';
        else if (is_flag)
            vector_push(flags, copy_text(*word));
    }
}

/* What follows the last flag that starts like this, or NULL. */
static const char *find_flag(const text_vector *flags, const char *start)
{
    const char *found = NULL;
    VECTOR_EACH (flag, flags)
        found = text_starts_with(*flag, start) ? *flag + strlen(start) : found;
    return found;
}

/* A file with no name leaves nothing behind, and unlike a pipe it cannot hold the program up. */
static bool add_own_file(struct ghc_watch *watch, size_t which, const char *flag, text_vector *added)
{
    int descriptor = create_scratch_file();
    SCOPED_FREE char *path = format_text("/proc/%d/fd/%d", getpid(), descriptor);
    struct stat own, found;
    if (fstat(descriptor, &own) || stat(path, &found) || own.st_ino != found.st_ino) {
        close_descriptor(&descriptor);
        return false;
    }
    watch->descriptors[which] = descriptor;
    vector_push(added, format_text("%s%s", flag, path));
    return true;
}

static void ask_for_profile(struct ghc_watch *watch, text_vector *added)
{
    SCOPED_FREE char *folder = create_scratch_folder();
    if (!folder)
        return;
    watch->paths[PROFILE] = format_text("%s/run.prof", folder);
    vector_push(added, copy_text("-pj"));
    vector_push(added, format_text("-po%s/run", folder));
    watch->folder = TAKE(folder);
}

static void find_users_files(struct ghc_watch *watch, const text_vector *flags, const char *program)
{
    const char *log = find_flag(flags, "-ol"), *stem = find_flag(flags, "-po"),
               *statistics = find_flag(flags, "-s") ?: find_flag(flags, "-t");
    if (find_flag(flags, "-l"))
        watch->paths[LOG] = log ? copy_text(log) : format_text("%s.eventlog", program);
    if (find_flag(flags, "-p") || find_flag(flags, "-P"))
        watch->paths[PROFILE] = format_text("%s.prof", stem ?: program);
    if (statistics && *statistics && !text_equals(statistics, "stderr"))
        watch->paths[STATISTICS] = copy_text(statistics);
}

static void choose_flags(struct ghc_watch *watch, const struct ghc_program *program, const text_vector *flags,
                         bool wants_events, text_vector *added)
{
    bool has_statistics = program->takes_all_options && !find_flag(flags, "-s") && !find_flag(flags, "-S") &&
                          !find_flag(flags, "-t") && add_own_file(watch, STATISTICS, "-t", added);
    if (has_statistics)
        vector_push(added, copy_text("--machine-readable"));
    /* A forked child would start the same log afresh. */
    bool may_log = program->has_eventlog && !program->may_fork && !find_flag(flags, "-l") && !find_flag(flags, "-ol") &&
                   !find_flag(flags, "-v");
    if (may_log && (wants_events || !has_statistics) && add_own_file(watch, LOG, "-ol", added))
        vector_push(added, copy_text("-l"));
    if (wants_events && program->has_profiler && program->takes_all_options && !find_flag(flags, "-p") &&
        !find_flag(flags, "-P") && !find_flag(flags, "-h"))
        ask_for_profile(watch, added);
}

static char *advise(const struct ghc_program *program, const char *name, bool wants_events)
{
    bool lacks_log = wants_events && !program->has_eventlog;
    if (program->takes_all_options && !lacks_log)
        return wants_events && program->may_fork
                   ? format_text("%s may fork, so its eventlog was left off. Add +RTS -l yourself to have it read.",
                                 name)
                   : NULL;
    return format_text("For more about the collector, threads and sparks, link %s with%s%s.", name,
                       program->takes_all_options ? "" : " -rtsopts", lacks_log ? " -eventlog" : "");
}

struct ghc_watch *ghc_watch_create(struct launch *launch, bool wants_events)
{
    struct binary *binary = launch_open_program(launch);
    SCOPED(ghc_program_deinit) struct ghc_program program = {0};
    if (binary)
        ghc_program_read(&program, binary);
    bool is_privileged = binary && (binary->status.st_mode & (S_ISUID | S_ISGID));
    binary_destroy(binary);
    if (!program.is_haskell)
        return NULL;
    struct ghc_watch *watch = NEW(struct ghc_watch);
    const char *name = path_base_name(launch->arguments.items[0]);
    *watch = (struct ghc_watch){
        {-1, -1, -1}, .advice = advise(&program, name, wants_events), .created = clock_ns(CLOCK_REALTIME_COARSE)};
    SCOPED(text_vector_deinit) text_vector flags = {0}, added = {0};
    list_users_flags(launch, &program, &flags);
    find_users_files(watch, &flags, name);
    struct rlimit file_size;
    vector_push(&added, copy_text("+RTS"));
    if (program.takes_safe_options && !is_privileged && !getrlimit(RLIMIT_FSIZE, &file_size) &&
        file_size.rlim_cur == RLIM_INFINITY)
        choose_flags(watch, &program, &flags, wants_events, &added);
    vector_push(&added, copy_text("-RTS"));
    vector_push(&added, NULL);
    /* Not in GHCRTS, which would reach other Haskell programs that this one starts. */
    if (added.count > 3)
        launch_add_arguments(launch, (const char *const *)added.items);
    return watch;
}

/* False if the program did not write it. */
static bool open_file(struct ghc_watch *watch, size_t which, struct input *input)
{
    static const char *const names[FILE_COUNT] = {"The eventlog", "The runtime's statistics", "The .prof file"};
    if (watch->descriptors[which] < 0 && watch->paths[which])
        watch->descriptors[which] = open_regular_file(watch->paths[which]);
    input_deinit(input);
    *input = (struct input){names[which], watch->descriptors[which]};
    struct stat status;
    return !fstat(input->descriptor, &status) && status.st_size && timespec_ns(status.st_mtim) >= watch->created &&
           lseek(input->descriptor, 0, SEEK_SET) == 0;
}

static void warn(struct builder *builder, const struct input *input, struct error *error)
{
    if (error)
        builder_note(builder, NOTE_WARNING, "%s could not be read: %s.", input->name, error->message);
    error_destroy(error);
}

static int compare_provenances(const void *a, const void *b)
{
    return COMPARE(((const struct ghc_provenance *)a)->address, ((const struct ghc_provenance *)b)->address);
}

/* Nameless code takes the name of the info table before it, if the table after it shows that nothing else is between.
 */
static void name_by_provenance(provenance_vector *tables, u32 process, struct builder *builder)
{
    enum { LONGEST_BLOCK = 4096 };
    struct profile *profile = builder->profile;
    vector_sort(tables, compare_provenances);
    EACH_ROW (mapping, &profile->mappings) {
        for (u32 id = 1; tables->count && mapping->process == process && id < profile->locations.count; id++) {
            const struct location *location = &profile->locations.items[id];
            u64 address = location->address - mapping->address + mapping->start;
            size_t before = vector_count_up_to(tables, address, address);
            if (location->module != mapping->module || !before || before == tables->count ||
                !(profile->functions.items[profile_real_function(profile, id)].flags & FUNCTION_IS_GAP) ||
                tables->items[before].address - tables->items[before - 1].address > LONGEST_BLOCK)
                continue;
            struct function function =
                profile->functions.items[profile_real_function(profile, tables->items[before - 1].location)];
            function.module = mapping->module;
            function.flags = FUNCTION_KEEPS_CATEGORY;
            u32 frame = builder_intern(
                builder, TABLE_FRAMES,
                &(struct frame){builder_intern(builder, TABLE_FUNCTIONS, &function), function.file, function.line});
            ((struct location *)builder_revise(builder, TABLE_LOCATIONS, id))->frame = frame;
        }
    }
}

void ghc_watch_collect(struct ghc_watch *watch, u64 started, struct ghc_entities *entities, struct builder *builder)
{
    SCOPED(fact_set_deinit) struct fact_set facts = {0};
    SCOPED(input_deinit) struct input input = {0};
    if (open_file(watch, LOG, &input)) {
        u64 log_start = eventlog_find_start(&input);
        if (!log_start)
            builder_note(
                builder, NOTE_WARNING,
                "The eventlog was not finished, so its last events are missing and its times may be a few ms early.");
        struct eventlog_reading reading = {builder, entities, &facts, true, excess(log_start, started)};
        if (open_file(watch, LOG, &input))
            warn(builder, &input, eventlog_read(&input, &reading));
        name_by_provenance(&reading.provenances, entities->process, builder);
        vector_deinit(&reading.provenances);
    }
    /* A program that is killed writes only its command line. */
    if (open_file(watch, STATISTICS, &input))
        error_destroy(ghc_stats_read(&input, &facts));
    if (open_file(watch, PROFILE, &input))
        warn(builder, &input, ghc_prof_read(&input, false, entities->process, builder));
    fact_set_store(&facts, builder);
    if (watch->advice)
        builder_note(builder, NOTE_METHOD, "%s", watch->advice);
}

void ghc_watch_destroy(struct ghc_watch *watch)
{
    if (!watch)
        return;
    if (watch->folder) {
        unlink(watch->paths[PROFILE]);
        rmdir(watch->folder);
    }
    for (size_t i = 0; i < FILE_COUNT; i++) {
        close_descriptor(&watch->descriptors[i]);
        free(watch->paths[i]);
    }
    free(watch->folder);
    free(watch->advice);
    free(watch);
}
