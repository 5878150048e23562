/* Finds and reads the perf maps and jitdumps of a process. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/os.h"
#include "base/text.h"
#include "record/images.h"
#include "record/jit/process.h"

enum { LARGEST_CODE = 1 << 20, MOST_DUMPS = 16, MOST_WARNINGS = 4 };
static const u64 SEARCH_INTERVAL_NS = 250 * NS_PER_MS;
/* A file's times and a process's start are both known only to a clock tick. */
static const u64 CLOCK_SLACK_NS = 30 * NS_PER_MS;

void jit_process_open(struct jit_registry *registry, struct jit_process *process)
{
    if (process->is_open)
        return;
    process->is_open = true;
    pid_t tid = proc_live_thread(process->pid);
    SCOPED_FREE char *memory = format_text("/proc/%d/mem", tid);
    process->memory = open(memory, O_RDONLY | O_CLOEXEC);
    process->temporary_folder = proc_open_temporary_folder(tid);
    process->own_pid = proc_inner_pid(process->pid);
    struct proc_status status;
    bool is_alive = proc_read_status(process->pid, &status);
    process->user = is_alive ? proc_user(process->pid) : geteuid();
    process->started =
        is_alive ? clock_ns(CLOCK_REALTIME) - clock_ns(CLOCK_BOOTTIME) + status.started : registry->started;
    if (process->temporary_folder < 0)
        process->temporary_folder = open("/tmp", O_PATH | O_DIRECTORY | O_CLOEXEC);
}

static void warn(struct jit_registry *registry, char *sentence)
{
    if (registry->warnings.count < MOST_WARNINGS)
        vector_push(&registry->warnings, sentence);
    else
        free(sentence);
}

/* Anyone may put a file in /tmp, and an earlier process with this number may have left one. */
static void open_map(struct jit_registry *registry, struct jit_process *process)
{
    SCOPED_FREE char *name = format_text("perf-%d.map", process->own_pid);
    struct stat status;
    if (fstatat(process->temporary_folder, name, &status, AT_SYMLINK_NOFOLLOW) || !S_ISREG(status.st_mode))
        return;
    SCOPED_DESCRIPTOR int descriptor =
        openat(process->temporary_folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (descriptor < 0 || fstat(descriptor, &status) || timespec_ns(status.st_mtim) + CLOCK_SLACK_NS < process->started)
        return;
    if (status.st_uid && status.st_uid != process->user) {
        warn(registry,
             format_text("/tmp/%s is not used, because it belongs to neither the program's user nor root.", name));
        close_descriptor(&process->temporary_folder);
        return;
    }
    process->map = (struct perf_map){take_descriptor(&descriptor)};
    if (process->runtime == &jvm_runtime && !process->dumps.count)
        warn(registry,
             copy_text("The names of compiled Java code are approximate: they are from a snapshot, which misses later "
                       "compilations and has no lines or inlined methods. Start the JVM under spent for exact ones."));
}

void jit_process_add_dump(struct jit_process *process, const struct mapped_code *code)
{
    VECTOR_EACH (dump, &process->dumps)
        if (dump->inode == code->inode)
            return;
    int descriptor = process->dumps.count < MOST_DUMPS ? open_mapped_data(code) : -1;
    if (descriptor >= 0)
        vector_push(&process->dumps, (struct open_dump){{descriptor}, code->inode});
    process->last_read = 0;
}

static void add_if_dump(void *process, const struct mapped_code *code)
{
    if (is_jitdump_path(code->path))
        jit_process_add_dump(process, code);
}

void jit_process_search_dumps(struct jit_process *process)
{
    if (monotonic_ns() - process->last_search < SEARCH_INTERVAL_NS)
        return;
    process->last_search = monotonic_ns();
    proc_each_mapping(process->pid, add_if_dump, process);
}

void jit_process_read(struct jit_registry *registry, struct jit_process *process)
{
    u64 now = monotonic_ns();
    size_t before = process->code.count;
    if (process->map.descriptor < 0)
        open_map(registry, process);
    if (process->map.descriptor >= 0)
        perf_map_read(&process->map, now, &process->code);

    VECTOR_EACH (dump, &process->dumps) {
        bool was_damaged = dump->reader.is_damaged;
        jitdump_read(&dump->reader, now, &process->code);
        if (dump->reader.is_damaged && !was_damaged)
            warn(registry, format_text("The jitdump of process %d is damaged at byte %" PRIu64
                                       ", so later code has no name or an old one.",
                                       process->pid, dump->reader.offset));
    }
    process->has_late_news |= process->code.count > before;
    process->last_read = now;
}

struct code_piece *jit_process_find(const struct jit_process *process, u64 address, u64 time)
{
    for (; process; time = process->forked_at, process = process->parent) {
        struct code_piece *piece = code_table_find(&process->code, address, time);
        if (piece)
            return piece;
    }
    return NULL;
}

struct jit_process *jit_process_owning(struct jit_process *process, const struct code_piece *piece)
{
    while (piece->table != &process->code && process->parent)
        process = process->parent;
    return process;
}

struct piece_use *jit_process_use(struct jit_process *process, struct code_piece *piece)
{
    if (piece->use)
        return piece->use;
    struct piece_use *use = piece->use = vector_push(&jit_process_owning(process, piece)->uses, NEW(struct piece_use));
    use->description = describe_code(process->runtime, piece->name);
    use->description.tier = piece->tier ?: use->description.tier;
    size_t size = MIN(piece->end - piece->start, LARGEST_CODE);
    if (piece->bytes.size)
        read_part(piece->descriptor, piece->bytes.offset, size, &use->code);
    else if (!use->description.method_slot)
        read_part(process->memory, piece->start, size, &use->code);
    SCOPED_BUFFER(storage);
    u64 address;
    struct cursor table = jitdump_unwind_table(piece, &storage, &address);
    use->table = table.left ? rule_table_create_for_generated(table, address) : NULL;
    return use;
}
