/* Counts a process that spent did not start. */
#include <stdio.h>
#include <unistd.h>

#include "base/os.h"
#include "record/measure/runner.h"
#include "record/proc.h"

static const u64 LOOK_NS = 10 * NS_PER_MS;

/* Leaves `used` alone, and gives false, once the process is gone. */
static bool read_usage(pid_t pid, struct measurement *used, bool *has_ended)
{
    enum { MINOR_FAULTS = 7, MAJOR_FAULTS = 9, USER = 11, SYSTEM, FIELD_COUNT };
    SCOPED_BUFFER(line);
    struct proc_status status;
    if (!proc_read(pid, "stat", &line) || !proc_parse_status(buffer_text(&line), &status))
        return false;
    *has_ended = proc_has_ended(&status);
    u64 fields[FIELD_COUNT] = {0}, tick = NS_PER_S / (u64)sysconf(_SC_CLK_TCK);
    char *rest = strrchr(line.bytes, ')') + 2;
    for (size_t i = 0; rest && i < FIELD_COUNT; i++)
        fields[i] = strtoull(strsep(&rest, " "), NULL, 10);
    *used = (struct measurement){.user = fields[USER] * tick,
                                 .system = fields[SYSTEM] * tick,
                                 .peak_memory = proc_field(pid, "status", "VmHWM", 10) * KIB ?: used->peak_memory,
                                 .minor_faults = fields[MINOR_FAULTS],
                                 .major_faults = fields[MAJOR_FAULTS]};
    return true;
}

struct error *runner_watch(struct runner *runner, pid_t pid, u64 duration, const event_choices *events,
                           measurement_vector *measurements)
{
    struct measurement before = {0};
    bool has_ended = false;
    if (!read_usage(pid, &before, &has_ended) || has_ended)
        return error_advise(error_failure("there is no process %d", pid), "Find its number with pgrep.");
    SCOPED(vector_deinit) id_vector threads = {0};
    proc_list(pid, "task", &threads);
    struct rlimit files;
    if (!getrlimit(RLIMIT_NOFILE, &files))
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    SCOPED(tallies_deinit) struct tallies tallies = {0};
    TRY(tallies_open(&tallies, events, &threads, false));
    u64 start = monotonic_ns(), end = duration ? start + duration : UINT64_MAX;
    struct measurement used = before;
    for (bool goes_on = true; goes_on;) {
        int signal = signal_relay_wait(&runner->relay, 0, MIN(end, monotonic_ns() + LOOK_NS));
        signal_relay_follow_stop(&runner->relay, false);
        goes_on =
            read_usage(pid, &used, &has_ended) && !has_ended && !signal_asks_to_end(signal) && monotonic_ns() < end;
    }
    used = (struct measurement){monotonic_ns() - start,
                                excess(used.user, before.user),
                                excess(used.system, before.system),
                                used.peak_memory,
                                excess(used.minor_faults, before.minor_faults),
                                excess(used.major_faults, before.major_faults)};
    tallies_read(&tallies, &used);
    vector_push(measurements, used);
    return NULL;
}
