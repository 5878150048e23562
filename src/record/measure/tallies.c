#include "record/measure/tallies.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/os.h"
#include "record/abilities.h"

void tallies_default_events(event_choices *events)
{
    static const char *const names[] = {"task-clock",       "context-switches", "cpu-migrations", "page-faults",
                                        "cycles",           "instructions",     "branches",       "branch-misses",
                                        "cache-references", "cache-misses"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        vector_push(events, (struct perf_event_choice){0});
        error_destroy(perf_event_parse(names[i], vector_last(events)));
    }
}

static enum counter_role role_of(const struct perf_event_choice *event)
{
    static const enum counter_role hardware[] = {
        [PERF_COUNT_HW_CPU_CYCLES] = ROLE_CYCLES,
        [PERF_COUNT_HW_INSTRUCTIONS] = ROLE_INSTRUCTIONS,
        [PERF_COUNT_HW_CACHE_REFERENCES] = ROLE_CACHE_REFERENCES,
        [PERF_COUNT_HW_CACHE_MISSES] = ROLE_CACHE_MISSES,
        [PERF_COUNT_HW_BRANCH_INSTRUCTIONS] = ROLE_BRANCHES,
        [PERF_COUNT_HW_BRANCH_MISSES] = ROLE_BRANCH_MISSES,
    };
    if (perf_event_is_clock(event))
        return ROLE_CLOCK;
    return event->type == PERF_TYPE_HARDWARE && event->config < COUNT_OF(hardware) ? hardware[event->config]
                                                                                   : ROLE_NONE;
}

static bool is_refusal(int cause)
{
    return cause == EACCES || cause == EPERM || cause == ENOSYS;
}

static int open_counter(const struct perf_event_choice *event, pid_t thread, bool from_exec,
                        struct counter_reading *reading)
{
    struct perf_event_attr attributes = {
        .size = sizeof attributes,
        .type = event->type,
        .config = event->config,
        .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
        .disabled = from_exec,
        .enable_on_exec = from_exec,
        .inherit = 1,
        .exclude_kernel = event->user_only,
        .exclude_hv = event->user_only || event->kernel_only,
        .exclude_user = event->kernel_only,
    };
    int descriptor = (int)syscall(SYS_perf_event_open, &attributes, thread, -1, -1, PERF_FLAG_FD_CLOEXEC);
    if (descriptor >= 0 || !is_refusal(errno) || event->user_only || perf_event_needs_kernel(event))
        return descriptor;
    attributes.exclude_kernel = attributes.exclude_hv = 1;
    /* A clock runs on in the kernel all the same. */
    reading->lacks_kernel = !perf_event_is_clock(event);
    return (int)syscall(SYS_perf_event_open, &attributes, thread, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

struct error *tallies_open(struct tallies *tallies, const event_choices *events, const id_vector *threads,
                           bool from_exec)
{
    tallies->events = events;
    enum counter_status status = system_call_is_fatal(SYS_perf_event_open) ? COUNTER_DENIED : COUNTER_COUNTED;
    VECTOR_EACH (event, events) {
        struct counter_reading reading = {event->name, status, role_of(event)};
        for (size_t i = 0; i < threads->count && reading.status == COUNTER_COUNTED; i++) {
            int descriptor = open_counter(event, (pid_t)threads->items[i], from_exec, &reading);
            if (descriptor >= 0)
                vector_push(&tallies->open, (struct open_tally){descriptor, tallies->readings.count});
            else if (errno == EMFILE || errno == ENFILE)
                return error_advise(error_from_errno(errno, "cannot count %s", event->name),
                                    "Raise ulimit -n, or choose fewer events with -e.");
            else if (errno != ESRCH)
                reading.status = is_refusal(errno) ? COUNTER_DENIED : COUNTER_UNSUPPORTED;
        }
        vector_push(&tallies->readings, reading);
    }
    return NULL;
}

static bool find_accounted(const struct perf_event_choice *event, const struct measurement *run, u64 *count)
{
    if (event->type != PERF_TYPE_SOFTWARE || event->user_only || event->kernel_only)
        return false;
    switch (event->config) {
    case PERF_COUNT_SW_CPU_CLOCK:
    case PERF_COUNT_SW_TASK_CLOCK:
        *count = run->user + run->system;
        return true;
    case PERF_COUNT_SW_PAGE_FAULTS:
        *count = run->minor_faults + run->major_faults;
        return true;
    case PERF_COUNT_SW_PAGE_FAULTS_MIN:
        *count = run->minor_faults;
        return true;
    case PERF_COUNT_SW_PAGE_FAULTS_MAJ:
        *count = run->major_faults;
        return true;
    case PERF_COUNT_SW_CONTEXT_SWITCHES:
        *count = run->switches;
        return run->has_switches;
    default:
        return false;
    }
}

void tallies_read(const struct tallies *tallies, struct measurement *measurement)
{
    VECTOR_EACH (reading, &tallies->readings)
        vector_push(&measurement->counters, *reading);
    VECTOR_EACH (open, &tallies->open) {
        struct counter_reading *reading = &measurement->counters.items[open->reading];
        u64 values[3];
        if (read(open->descriptor, values, sizeof values) != sizeof values) {
            reading->status = COUNTER_UNSCHEDULED;
            continue;
        }
        reading->count += values[0];
        reading->enabled += values[1];
        reading->running += values[2];
    }
    for (size_t i = 0; i < tallies->readings.count; i++) {
        struct counter_reading *reading = &measurement->counters.items[i];
        u64 count;
        if ((reading->status != COUNTER_COUNTED || reading->lacks_kernel) &&
            find_accounted(&tallies->events->items[i], measurement, &count))
            *reading =
                (struct counter_reading){reading->name, COUNTER_COUNTED, reading->role, count, .is_accounted = true};
    }
}

void tallies_deinit(struct tallies *tallies)
{
    VECTOR_EACH (open, &tallies->open)
        close_descriptor(&open->descriptor);
    vector_deinit(&tallies->open);
    vector_deinit(&tallies->readings);
}
