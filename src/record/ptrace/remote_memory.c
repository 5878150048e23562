#include "record/ptrace/remote_memory.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/os.h"

enum {
    FIRST_READ = 8 << 10,
    LARGEST_READ = 128 << 10,
    /* A frame's saved registers are read in no particular order. */
    LOOK_BEHIND = 256,
};

size_t remote_read(pid_t tid, u64 address, void *bytes, size_t size)
{
    ssize_t got = process_vm_readv(tid, &(struct iovec){bytes, size}, 1, &(struct iovec){(void *)address, size}, 1, 0);
    /* Some sandboxes allow ptrace and not that call. */
    if (got < 0 && (errno == EPERM || errno == ENOSYS)) {
        SCOPED_FREE char *path = format_text("/proc/%d/mem", tid);
        SCOPED_DESCRIPTOR int descriptor = open(path, O_RDONLY | O_CLOEXEC);
        got = pread(descriptor, bytes, size, (off_t)address);
    }
    return (size_t)MAX(got, 0);
}

bool remote_write(pid_t tid, u64 address, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += sizeof(long)) {
        long word;
        memcpy(&word, (const char *)bytes + done, sizeof word);
        if (ptrace(PTRACE_POKEDATA, tid, address + done, word))
            return false;
    }
    return true;
}

static bool move_window(struct stack_memory *window, u64 address)
{
    struct remote_memory *memory = (struct remote_memory *)window;
    window->start = excess(address, LOOK_BEHIND);
    window->size = remote_read(memory->tid, window->start, memory->buffer, memory->next_size);
    if (!window->size)
        window->size = remote_read(memory->tid, window->start = address, memory->buffer, memory->next_size);
    memory->next_size = MIN(memory->next_size * 2, LARGEST_READ);
    return window->size > 0;
}

static size_t read_elsewhere(struct stack_memory *window, u64 address, void *bytes, size_t size)
{
    return remote_read(((struct remote_memory *)window)->tid, address, bytes, size);
}

void remote_memory_begin(struct remote_memory *memory, pid_t tid)
{
    u8 *buffer = memory->buffer ?: reallocate(NULL, LARGEST_READ, 1);
    *memory = (struct remote_memory){
        {.bytes = buffer, .move_to = move_window, .read = read_elsewhere}, tid, FIRST_READ, buffer};
}

void remote_memory_deinit(struct remote_memory *memory)
{
    free(TAKE(memory->buffer));
}
