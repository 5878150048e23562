/* A thread that answers the requests of a library in the target. wire/address.h has the protocol. */
#pragma once

#include <pthread.h>

#include "base/error.h"
#include "base/vector.h"
#include "wire/address.h"

/* The request is as the target sent it, padded with zeros. Nothing in it can be trusted. */
struct inquiry {
    pid_t pid;
    uid_t uid;
    int socket;
    _Alignas(u64) char request[WIRE_LARGEST_PACKET];
};

struct switchboard {
    struct wire_address address;
    /* Both are called by the switchboard's thread, the second about every `tick_ns`. */
    void (*answer)(struct switchboard *switchboard, const struct inquiry *inquiry);
    void (*tick)(struct switchboard *switchboard);
    u64 tick_ns;
    int listener, stop_event;
    pthread_t thread;
    bool is_running;
};

/* Makes up the address, so that it can be given to a command before the socket is opened. */
void switchboard_init(struct switchboard *switchboard);
MUST_USE struct error *switchboard_start(struct switchboard *switchboard, const char *thread_name);
/* From then on a request is refused at once. */
void switchboard_stop(struct switchboard *switchboard);
void inquiry_reply(const struct inquiry *inquiry, const void *reply, size_t size, const int *descriptors, size_t count);
