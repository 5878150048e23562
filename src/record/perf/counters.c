#include "record/perf/counters.h"

#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "arch/arch.h"
#include "base/os.h"
#include "record/abilities.h"
#include "record/cores.h"
#include "record/proc.h"

enum {
    LARGEST_RING = 8 << 20,
    SMALLEST_RING = 32 << 10,
    ALL_RINGS = 128 << 20,
    SMALLEST_STACK_COPY = 4 << 10,
    RECORD_OVERHEAD = 2 << 10,
    /* The drain thread must get a core within this time, even on a busy machine. */
    WANTED_RING_MS = 22,
    FEWEST_SAMPLES_IN_RING = 4,
};

static struct perf_event_attr common_attributes(const struct counter_set *set)
{
    return (struct perf_event_attr){
        .size = sizeof(struct perf_event_attr),
        .type = PERF_TYPE_SOFTWARE,
        .sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
        .read_format = PERF_FORMAT_TOTAL_TIME_RUNNING | (set->counts_losses ? FORMAT_LOST : 0),
        .disabled = 1,
        .enable_on_exec = set->request.start_at_exec,
        .inherit = 1,
        .exclude_kernel = !set->sees_kernel,
        .exclude_hv = !set->sees_kernel,
        .sample_id_all = 1,
        .use_clockid = 1,
        .clockid = CLOCK_MONOTONIC,
    };
}

/* A counter of its own, so that the kernel tells lost samples from lost announcements. */
static struct perf_event_attr sideband_attributes(const struct counter_set *set)
{
    struct perf_event_attr attributes = common_attributes(set);
    attributes.config = PERF_COUNT_SW_DUMMY;
    attributes.mmap = attributes.mmap2 = attributes.comm = attributes.comm_exec = attributes.task = 1;
    attributes.context_switch = 1;
    attributes.build_id = set->has_build_ids;
    /* Between two threads that inherited the same counters the kernel swaps them instead of switching them, and so
     * gives one's begun period to the other. From Linux 6.12 this flag stops that. */
    attributes.sample_type |= set->keeps_periods_apart ? PERF_SAMPLE_READ : 0;
    return attributes;
}

static struct perf_event_attr sampling_attributes(const struct counter_set *set, u32 source)
{
    struct perf_event_attr attributes = common_attributes(set);
    attributes.sample_type = PERF_SAMPLE_FIELDS;
    attributes.sample_regs_user = arch_perf_register_mask();
    attributes.sample_stack_user = set->stack_size;
    attributes.exclude_callchain_user = 1;
    attributes.config = PERF_COUNT_SW_CPU_CLOCK;
    attributes.freq = 1;
    attributes.sample_freq = set->request.frequency;
    if (source >= SOURCE_FIRST_CHOSEN) {
        const struct perf_event_choice *event = &set->request.chosen[source - SOURCE_FIRST_CHOSEN];
        attributes.type = event->type;
        attributes.config = event->config;
        attributes.exclude_kernel |= event->user_only;
        attributes.exclude_user = event->kernel_only;
        attributes.precise_ip = event->precision & 3U;
    }
    /* Newer kernels refuse an ordinary user who leaves this open, even where no sample can be in the kernel. */
    attributes.exclude_callchain_kernel = attributes.exclude_kernel;
    return attributes;
}

static int open_event(struct perf_event_attr attributes, pid_t tid, int core)
{
    return (int)syscall(SYS_perf_event_open, &attributes, tid, core, -1, PERF_FLAG_FD_CLOEXEC);
}

/* Starts from everything, and gives up what the kernel refuses. */
static struct error *probe_abilities(struct counter_set *set, pid_t tid, int *probe)
{
    if (system_call_is_fatal(SYS_perf_event_open))
        return perf_refusal(EPERM, tid);
    set->sees_kernel = set->has_build_ids = set->counts_losses = set->keeps_periods_apart = true;
    while ((*probe = open_event(sideband_attributes(set), tid, -1)) < 0) {
        if ((errno == EACCES || errno == EPERM) && set->sees_kernel)
            set->sees_kernel = false;
        else if (errno == EINVAL && set->keeps_periods_apart)
            set->keeps_periods_apart = false;
        else if (errno == EINVAL && set->counts_losses)
            set->counts_losses = false;
        else if (errno == EINVAL && set->has_build_ids)
            set->has_build_ids = false;
        else
            return perf_refusal(errno, tid);
    }
    return NULL;
}

static void add_counter(struct counter_set *set, struct counter counter)
{
    u64 id = 0;
    ioctl(counter.descriptor, PERF_EVENT_IOC_ID, &id);
    vector_push(&set->counters, counter);
    map_put(&set->by_id, id, set->counters.count);
}

static size_t mapped_size(const struct counter_set *set)
{
    return set->ring_size + (size_t)getpagesize();
}

static void unmap_rings(struct counter_set *set)
{
    VECTOR_EACH (ring, &set->rings)
        if (ring->header)
            munmap(TAKE(ring->header), mapped_size(set));
}

static bool map_rings(struct counter_set *set)
{
    VECTOR_EACH (ring, &set->rings) {
        void *memory = mmap(NULL, mapped_size(set), PROT_READ | PROT_WRITE, MAP_SHARED, ring->descriptor, 0);
        if (memory == MAP_FAILED) {
            unmap_rings(set);
            return false;
        }
        ring->header = memory;
        ring->data = (const u8 *)memory + getpagesize();
    }
    return true;
}

static u64 samples_per_second(const struct counter_set *set)
{
    return (u64)set->request.frequency * (1 + set->request.chosen_count);
}

static struct error *open_rings(struct counter_set *set, pid_t tid)
{
    SCOPED(vector_deinit) id_vector cores = {0};
    list_online_cores(&cores);
    VECTOR_EACH (core, &cores) {
        int descriptor = open_event(sideband_attributes(set), tid, (int)*core);
        if (descriptor < 0 && errno == ENODEV)
            continue;
        if (descriptor < 0)
            return perf_refusal(errno, tid);
        add_counter(set, (struct counter){descriptor, SOURCE_SIDEBAND, tid});
        vector_push(&set->rings, (struct ring){(int)*core, descriptor});
    }
    set->ring_size = LARGEST_RING;
    while (set->ring_size * set->rings.count > ALL_RINGS)
        set->ring_size /= 2;
    /* An ordinary user may lock only so much, and other recordings share that allowance. */
    while (!map_rings(set)) {
        set->ring_size /= 2;
        if (set->ring_size < SMALLEST_RING)
            return error_advise(error_create(ERROR_DENIED, "no locked memory is left for perf's buffers"),
                                "End other profilers of this user, or raise the limit (ulimit -l).");
    }
    u64 affordable = excess(set->ring_size * 1000 / (samples_per_second(set) * WANTED_RING_MS), RECORD_OVERHEAD);
    affordable = MIN(affordable, set->ring_size / FEWEST_SAMPLES_IN_RING);
    set->stack_size = (u32)MIN(MAX(affordable, SMALLEST_STACK_COPY), LARGEST_STACK_COPY) & ~7U;
    return NULL;
}

u32 highest_sample_rate(void)
{
    long most;
    return read_number_file("/proc/sys/kernel/perf_event_max_sample_rate", &most) && most > 0 ? (u32)most : UINT32_MAX;
}

static struct error *sampling_failure(const struct counter_set *set, u32 source, int cause)
{
    u32 most = highest_sample_rate();
    if (cause == EINVAL && set->request.frequency > most)
        return error_advise(error_failure("this kernel allows at most %" PRIu32 " samples a second", most),
                            "Use -F %" PRIu32 " or less.", most);
    if (source < SOURCE_FIRST_CHOSEN || cause == EMFILE || cause == ENFILE)
        return perf_refusal(cause, 0);
    const struct perf_event_choice *event = &set->request.chosen[source - SOURCE_FIRST_CHOSEN];
    if (cause == EACCES || cause == EPERM)
        return error_advise(
            error_failure("the event %s is not permitted for this user: it is counted in the kernel", event->name),
            "Run as root, or allow it with: sudo sysctl kernel.perf_event_paranoid=1");
    return error_advise(error_failure("the event %s is not supported on this machine", event->name), "%s",
                        event->type == PERF_TYPE_SOFTWARE
                            ? "This kernel is too old for it, or it takes no such modifier."
                            : "The processor lacks it or, as in most virtual machines, its counters are hidden. Leave "
                              "out -e to sample CPU time.");
}

static struct error *open_source(struct counter_set *set, u32 source, pid_t tid)
{
    /* The kernel would accept these and then count nothing. */
    if (source >= SOURCE_FIRST_CHOSEN && !set->sees_kernel &&
        perf_event_needs_kernel(&set->request.chosen[source - SOURCE_FIRST_CHOSEN]))
        return sampling_failure(set, source, EACCES);
    VECTOR_EACH (ring, &set->rings) {
        struct perf_event_attr attributes =
            source == SOURCE_SIDEBAND ? sideband_attributes(set) : sampling_attributes(set, source);
        int descriptor = open_event(attributes, tid, ring->core);
        /* The thread has ended. */
        if (descriptor < 0 && errno == ESRCH)
            return NULL;
        if (descriptor < 0)
            return sampling_failure(set, source, errno);
        add_counter(set, (struct counter){descriptor, source, tid});
        if (ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, ring->descriptor))
            return error_from_errno(errno, "cannot connect a perf event to its buffer");
    }
    return NULL;
}

static struct error *open_sources(struct counter_set *set, u32 first, pid_t tid)
{
    for (u32 source = first; source < SOURCE_FIRST_CHOSEN + set->request.chosen_count; source++)
        TRY(open_source(set, source, tid));
    return NULL;
}

/* One counter that is not inherited also stops the swapping, though only for the thread's own children. */
static void keep_children_apart(struct counter_set *set, pid_t tid)
{
    struct perf_event_attr attributes = common_attributes(set);
    attributes.config = PERF_COUNT_SW_DUMMY;
    attributes.inherit = 0;
    int descriptor = open_event(attributes, tid, -1);
    if (descriptor >= 0)
        add_counter(set, (struct counter){descriptor, SOURCE_SIDEBAND, tid});
}

struct error *counter_set_open(struct counter_set *set, const struct counter_request *request, pid_t tid)
{
    *set = (struct counter_set){.request = *request};
    SCOPED_DESCRIPTOR int probe = -1;
    TRY(probe_abilities(set, tid, &probe));
    TRY(open_rings(set, tid));
    if (!set->keeps_periods_apart)
        keep_children_apart(set, tid);
    return open_sources(set, SOURCE_CPU, tid);
}

struct error *counter_set_cover_process(struct counter_set *set, pid_t pid, id_vector *tids)
{
    /* A thread that starts meanwhile may inherit only some counters, so it gets its own in the next round. */
    enum { MOST_ROUNDS = 8 };
    SCOPED(map_deinit) struct map covered = {0};
    vector_push(tids, (u32)set->counters.items[0].root);
    map_put(&covered, tids->items[0], 1);
    for (size_t round = 0, before = 0; round < MOST_ROUNDS && tids->count > before; round++) {
        before = tids->count;
        SCOPED(vector_deinit) id_vector listed = {0};
        proc_list(pid, "task", &listed);
        VECTOR_EACH (tid, &listed) {
            if (map_get(&covered, *tid))
                continue;
            map_put(&covered, vector_push(tids, *tid), 1);
            TRY(open_sources(set, SOURCE_SIDEBAND, (pid_t)*tid));
        }
    }
    return NULL;
}

void counter_set_enable(const struct counter_set *set, bool on)
{
    VECTOR_EACH (counter, &set->counters)
        ioctl(counter->descriptor, on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

struct counter_totals counter_set_read(const struct counter_set *set, u32 source)
{
    struct counter_totals totals = {0};
    VECTOR_EACH (counter, &set->counters) {
        struct counter_totals one = {0};
        if (counter->source == source && read(counter->descriptor, &one, sizeof one) > 0) {
            totals.value += one.value;
            totals.running_ns += one.running_ns;
            totals.lost += one.lost;
        }
    }
    return totals;
}

u64 counter_set_ring_ns(const struct counter_set *set)
{
    return set->ring_size / (set->stack_size + RECORD_OVERHEAD) * NS_PER_S / samples_per_second(set);
}

void counter_set_deinit(struct counter_set *set)
{
    unmap_rings(set);
    VECTOR_EACH (counter, &set->counters)
        close_descriptor(&counter->descriptor);
    vector_deinit(&set->counters);
    vector_deinit(&set->rings);
    map_deinit(&set->by_id);
}
