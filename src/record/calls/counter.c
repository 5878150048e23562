#include "record/calls/counter.h"

#include <regex.h>

#include "arch/arch.h"
#include "base/os.h"
#include "base/pattern.h"
#include "base/text.h"
#include "record/calls/absentees.h"
#include "record/calls/session.h"
#include "record/switchboard.h"
#include "wire/calls.h"

#define AUDIT_VARIABLE "LD_AUDIT"

static const u64 TICK_NS = 200 * NS_PER_MS;
/* Counts reach the file ever more rarely, since all of them are written each time. */
static const u64 FIRST_INTERVAL_NS = NS_PER_S, LONGEST_INTERVAL_NS = 60 * NS_PER_S;

struct call_counter {
    struct switchboard switchboard;
    struct collector *collector;
    pid_t command;
    char *pattern, *program;
    const char *obstacle; /* that keeps the command itself from loading the library */
    regex_t regex;
    VECTOR(struct call_plan *) plans;
    struct map plan_numbers; /* by image: index + 1 */
    struct map sessions;     /* by number */
    u32 session_count;
    struct map greetings;
    struct tally tally;
    u64 interval, next_publication;
};

static bool is_c_runtime(const char *name)
{
    static const char *const prefixes[] = {"libc.so",    "libc-2.",  "libstdc++.so", "libgcc_s.so",
                                           "libpthread", "libdl.so", "librt.so"};
    for (size_t i = 0; i < COUNT_OF(prefixes); i++)
        if (text_starts_with(name, prefixes[i]))
            return true;
    return false;
}

/* The loader is running by the time that it could be patched, and the vDSO is the kernel's. */
static bool is_chosen(const struct call_counter *counter, const struct image *image)
{
    const char *name = path_base_name(image->path);
    if (image->kind != MODULE_FILE || text_starts_with(name, "ld-linux") || text_starts_with(name, "ld-2."))
        return false;
    return counter->pattern ? !regexec(&counter->regex, name, 0, NULL, 0) : !is_c_runtime(name);
}

/* The file that a process has just mapped with this bias, or NULL. */
static struct image *find_image(struct call_counter *counter, pid_t pid, u64 bias)
{
    SCOPED(address_space_deinit) struct address_space space = {0};
    address_space_read(&space, &counter->collector->images, proc_live_thread(pid), 0);
    VECTOR_EACH (region, &space.regions)
        if (region->image->binary && region->start - region_link_address(region) == bias)
            return region->image;
    return NULL;
}

static void warn(struct call_counter *counter, const char *name, const char *obstacle)
{
    SCOPED_LOCK(&counter->collector->lock);
    note_uncounted(counter->collector, name, obstacle);
}

static void describe_plan(struct call_counter *counter, const struct call_plan *plan)
{
    struct collector *collector = counter->collector;
    if (plan->obstacle)
        warn(counter, path_base_name(plan->image->path), plan->obstacle);
    if (plan->descriptor < 0)
        return;
    SCOPED_LOCK(&collector->lock);
    VECTOR_EACH (function, &plan->functions)
        if (!function->is_counted)
            builder_intern(&collector->builder, TABLE_UNCOUNTED,
                           &(struct uncounted){
                               collector_location(collector, &(struct stack_frame){plan->image, function->start})});
    u32 module = collector_module(collector, plan->image);
    ((struct module *)builder_revise(&collector->builder, TABLE_MODULES, module))->flags |= MODULE_HAS_CALLS;
}

static u32 plan_number(struct call_counter *counter, struct image *image)
{
    if (!map_get(&counter->plan_numbers, (uintptr_t)image)) {
        u64 start = monotonic_ns();
        struct call_plan *plan =
            call_plan_create(&counter->collector->images, image, image && is_chosen(counter, image));
        describe_plan(counter, vector_push(&counter->plans, plan));
        map_put(&counter->plan_numbers, (uintptr_t)image, counter->plans.count);
        SCOPED_LOCK(&counter->collector->lock);
        collector_run(counter->collector)->held_ns += monotonic_ns() - start;
    }
    return (u32)map_get(&counter->plan_numbers, (uintptr_t)image) - 1;
}

/* Returns the descriptor to send, or -1. */
static int begin_session(struct call_counter *counter, pid_t pid, const struct calls_request *request,
                         struct calls_reply *reply)
{
    map_put(&counter->greetings, (u64)pid, map_get(&counter->greetings, (u64)pid) + 1);
    struct image *program = find_image(counter, pid, request->bias);
    const char *obstacle = program ? obstacle_to_counting(program->binary) : "may not be looked into";
    struct session *session = obstacle ? NULL : session_create(pid);
    if (!session) {
        warn(counter, program ? path_base_name(program->path) : proc_name(pid).text,
             obstacle ?: "got no memory for its counters");
        return -1;
    }
    map_put_pointer(&counter->sessions, reply->session = ++counter->session_count, session);
    return session->descriptor;
}

static void note_loaded(struct call_counter *counter, struct session *session, const struct calls_request *request,
                        struct calls_reply *reply)
{
    const struct call_plan *plan =
        request->object < counter->plans.count ? counter->plans.items[request->object] : NULL;
    if (request->failure) {
        SCOPED_FREE char *obstacle = format_text("could not be patched (%s)", strerror(request->failure));
        warn(counter,
             plan && plan->image && session->is_mapped ? path_base_name(plan->image->path) : session->name.text,
             obstacle);
    }
    bool reuses_addresses = false;
    if (plan)
        reply->layout =
            session_add_object(session, request->layout,
                               (struct loaded_object){plan, request->bias, request->trampolines}, &reuses_addresses);
    reply->reuses_addresses = reuses_addresses;
}

static void answer(struct switchboard *switchboard, const struct inquiry *inquiry)
{
    struct call_counter *counter = (struct call_counter *)switchboard;
    const struct calls_request *request = (const struct calls_request *)inquiry->request;
    struct session *session = map_get_pointer(&counter->sessions, request->session);
    struct calls_reply reply = {0};
    int descriptor = -1;
    if (request->header.kind == CALLS_BEGIN) {
        descriptor = begin_session(counter, inquiry->pid, request, &reply);
    } else if (!session) {
        return;
    } else if (request->header.kind == CALLS_PLAN) {
        struct image *image = find_image(counter, inquiry->pid, request->bias);
        if (!image)
            warn(counter, "A library", "could not be read, or its process may not be looked into");
        reply.object = plan_number(counter, image);
        descriptor = counter->plans.items[reply.object]->descriptor;
    } else {
        note_loaded(counter, session, request, &reply);
    }
    if (session)
        session->is_mapped = true;
    inquiry_reply(inquiry, &reply, sizeof reply, &descriptor, descriptor >= 0);
}

static void end_session(struct call_counter *counter, u64 number)
{
    struct session *session = map_get_pointer(&counter->sessions, number);
    session_harvest(session, &counter->tally);
    SCOPED_LOCK(&counter->collector->lock);
    struct builder *builder = &counter->collector->builder;
    if (session->lost_calls)
        builder_note(builder, NOTE_WARNING,
                     "The counters of %s overflowed, so %s calls are missing. Count fewer modules, with --calls=REGEX.",
                     session->name.text, format_count(session->lost_calls).text);
    if (session->unanswered)
        builder_note(builder, NOTE_WARNING,
                     "%s loaded libraries while it could not reach spent, so their calls are not counted.",
                     session->name.text);
    map_remove(&counter->sessions, number);
    session_destroy(session);
}

static void end_sessions(struct call_counter *counter, bool all)
{
    SCOPED(vector_deinit) id_vector over = {0};
    for (size_t i = 0; i < counter->sessions.capacity; i++) {
        const struct map_slot *slot = &counter->sessions.slots[i];
        if (slot->value && (all || session_is_over((const struct session *)(uintptr_t)slot->value)))
            vector_push(&over, (u32)slot->key);
    }
    VECTOR_EACH (number, &over)
        end_session(counter, *number);
}

static void tick(struct switchboard *switchboard)
{
    struct call_counter *counter = (struct call_counter *)switchboard;
    end_sessions(counter, false);
    if (monotonic_ns() < counter->next_publication)
        return;
    MAP_EACH (struct session, session, &counter->sessions)
        session_harvest(session, &counter->tally);
    tally_publish(&counter->tally, counter->collector);
    counter->next_publication = monotonic_ns() + counter->interval;
    counter->interval = MIN(2 * counter->interval, LONGEST_INTERVAL_NS);
}

/* Under another spent the library is there already. */
static void add_library(struct launch *launch, const char *path)
{
    SCOPED_BUFFER(list);
    SCOPED_FREE char *others = copy_text(getenv(AUDIT_VARIABLE) ?: "");
    for (char *rest = others, *other; (other = strsep(&rest, ":"));)
        if (*other && !text_equals(path_base_name(other), CALLS_LIBRARY))
            buffer_printf(&list, "%s:", other);
    launch_set_variable(launch, AUDIT_VARIABLE, "%s%s", buffer_text(&list), path);
}

struct error *call_counter_create(const char *pattern, struct launch *launch, struct call_counter **result)
{
    SCOPED_FREE char *path = NULL;
    TRY(find_own_library(CALLS_LIBRARY, &path));
    if (strpbrk(path, ":$"))
        return error_advise(error_failure("the loader cannot be given the path %s", path),
                            "Move spent to a folder without : or $ in its name.");
    SCOPED_FREE struct call_counter *counter = NEW(struct call_counter);
    if (*pattern)
        TRY(compile_pattern(pattern, &counter->regex));
    counter->pattern = *pattern ? copy_text(pattern) : NULL;
    switchboard_init(&counter->switchboard);
    struct binary *program = launch_open_program(launch);
    counter->program = copy_text(path_base_name(launch->arguments.items[0]));
    counter->obstacle = program ? obstacle_to_loading(program) : NULL;
    /* The loader of another kind of program would complain. The rest may still start programs that can be counted. */
    if (!program || program->machine == ARCH_ELF_MACHINE) {
        add_library(launch, path);
        launch_set_variable(launch, CALLS_VARIABLE, "%s", (const char *)&counter->switchboard.address);
        vector_push(&launch->changes, copy_text("To count calls, spent set " AUDIT_VARIABLE " and " CALLS_VARIABLE
                                                " and patched code in memory."));
    }
    binary_destroy(program);
    *result = TAKE(counter);
    return NULL;
}

struct error *call_counter_start(struct call_counter *counter, struct collector *collector, pid_t command)
{
    counter->collector = collector;
    counter->command = command;
    counter->interval = FIRST_INTERVAL_NS;
    counter->next_publication = monotonic_ns() + FIRST_INTERVAL_NS;
    counter->switchboard.answer = answer;
    counter->switchboard.tick = tick;
    counter->switchboard.tick_ns = TICK_NS;
    return switchboard_start(&counter->switchboard, "spent-calls");
}

void call_counter_finish(struct call_counter *counter)
{
    switchboard_stop(&counter->switchboard);
    end_sessions(counter, true);
    tally_publish(&counter->tally, counter->collector);
    SCOPED_LOCK(&counter->collector->lock);
    if (counter->obstacle && !map_get(&counter->greetings, (u64)counter->command)) {
        note_uncounted(counter->collector, counter->program, counter->obstacle);
        map_put(&counter->greetings, (u64)counter->command, 1);
    }
    note_absentees(counter->collector, &counter->greetings, counter->command);
    bool has_chosen = false;
    VECTOR_EACH (plan, &counter->plans)
        has_chosen |= (*plan)->is_chosen;
    if (counter->pattern && counter->plans.count && !has_chosen)
        builder_note(
            &counter->collector->builder, NOTE_WARNING,
            "No calls were counted, because no file's name matches '%s'. See the names with: spent report --by module",
            counter->pattern);
}

void call_counter_destroy(struct call_counter *counter)
{
    if (!counter)
        return;
    switchboard_stop(&counter->switchboard);
    MAP_EACH (struct session, session, &counter->sessions)
        session_destroy(session);
    VECTOR_EACH (plan, &counter->plans)
        call_plan_destroy(*plan);
    if (counter->pattern)
        regfree(&counter->regex);
    free(counter->pattern);
    free(counter->program);
    vector_deinit(&counter->plans);
    map_deinit(&counter->plan_numbers);
    map_deinit(&counter->sessions);
    map_deinit(&counter->greetings);
    tally_deinit(&counter->tally);
    free(counter);
}
