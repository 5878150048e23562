/* Thin wrappers over files, clocks and threads. */
#pragma once

#include <pthread.h>
#include <sys/time.h>
#include <time.h>

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/error.h"

/* Closes a descriptor unless it is -1, and sets it to -1. */
void close_descriptor(int *descriptor);
#define SCOPED_DESCRIPTOR SCOPED(close_descriptor)

/* Takes a descriptor out of a scoped variable. */
static inline int take_descriptor(int *descriptor)
{
    int taken = *descriptor;
    *descriptor = -1;
    return taken;
}

void raise_descriptor_limit(void);

/* These add to `content`, and return 0 or an errno value. */
int read_descriptor(int descriptor, struct buffer *content);
int read_file(const char *path, struct buffer *content);
/* How many bytes could be read. */
size_t read_at(int descriptor, u64 offset, void *bytes, size_t size);
/* Adds up to `size` bytes to `content`, and returns a cursor over those. */
struct cursor read_part(int descriptor, u64 offset, size_t size, struct buffer *content);
/* 0 or an errno value. */
int write_fully(int descriptor, const void *bytes, size_t size);
/* The number at the start of a small file such as a sysctl. */
bool read_number_file(const char *path, long *number);

/* 0 where the clock cannot be read. */
u64 clock_ns(clockid_t clock);
static inline u64 monotonic_ns(void)
{
    return clock_ns(CLOCK_MONOTONIC);
}

static inline u64 timeval_ns(struct timeval time)
{
    return (u64)time.tv_sec * NS_PER_S + (u64)time.tv_usec * NS_PER_US;
}

static inline u64 timespec_ns(struct timespec time)
{
    return (u64)time.tv_sec * NS_PER_S + (u64)time.tv_nsec;
}

static inline struct timespec timespec_of(u64 ns)
{
    return (struct timespec){(time_t)(ns / NS_PER_S), (long)(ns % NS_PER_S)};
}

MUST_USE struct error *thread_start(const char *name, void *(*run)(void *), void *argument, pthread_t *thread);
/* False if the thread is still running after that long. */
bool thread_join_within(pthread_t thread, u64 ns);
/* Asks the scheduler to run the calling thread soon after it wakes, even when every core is busy. */
void thread_prefer_low_latency(void);

static inline void unlock_pointee(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}
/* Holds a mutex to the end of the block. */
#define SCOPED_LOCK(mutex)                                                                                             \
    SCOPED(unlock_pointee) pthread_mutex_t *held_ __attribute__((unused)) = (pthread_mutex_lock(mutex), mutex)
