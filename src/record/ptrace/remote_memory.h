/* Another process's memory. */
#pragma once

#include <sys/types.h>

#include "unwind/stack_memory.h"

/* A stack_memory that reaches any address, reading more at a time as the stack turns out to be deep. */
struct remote_memory {
    struct stack_memory window;
    pid_t tid;
    size_t next_size;
    u8 *buffer;
};

/* Forgets what was read. A zeroed remote_memory is ready for this. */
void remote_memory_begin(struct remote_memory *memory, pid_t tid);
void remote_memory_deinit(struct remote_memory *memory);

/* How many bytes could be read. */
size_t remote_read(pid_t tid, u64 address, void *bytes, size_t size);
/* Into a thread that the caller has stopped, even where it may not write itself. `size` is whole words. */
bool remote_write(pid_t tid, u64 address, const void *bytes, size_t size);
