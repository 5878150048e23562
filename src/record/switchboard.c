#include "record/switchboard.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/os.h"

/* Beyond this many silent connections the oldest is dropped, so that a stranger cannot use up the descriptors. */
enum { STOP, LISTENER, FIRST_CONNECTION, MOST_CONNECTIONS = 256 };

static void fill_randomly(char *text, size_t size)
{
    if (getrandom(text, size, 0) != (ssize_t)size)
        memcpy(text, &(u64){monotonic_ns() ^ (u64)getpid() << 40}, sizeof(u64));
    for (size_t i = 0; i < size; i++)
        text[i] = "abcdefghijklmnopqrstuvwxyz234567"[(u8)text[i] % 32];
}

void switchboard_init(struct switchboard *switchboard)
{
    static const char prefix[] = "spent-";
    *switchboard =
        (struct switchboard){.address = {{WIRE_VERSION[0], ':'}, .colon = ':'}, .listener = -1, .stop_event = -1};
    memcpy(switchboard->address.name, prefix, sizeof prefix);
    fill_randomly(switchboard->address.name + strlen(prefix), WIRE_NAME_SIZE - strlen(prefix));
    fill_randomly(switchboard->address.secret, WIRE_SECRET_SIZE);
}

void inquiry_reply(const struct inquiry *inquiry, const void *reply, size_t size, const int *descriptors, size_t count)
{
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(WIRE_MOST_DESCRIPTORS * sizeof(int))];
    } control = {.bytes = {0}};
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)reply, size}, .msg_iovlen = 1};
    if (count && count <= WIRE_MOST_DESCRIPTORS) {
        control.header = (struct cmsghdr){CMSG_LEN(count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
        memcpy(control.bytes + CMSG_LEN(0), descriptors, count * sizeof(int));
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(count * sizeof(int));
    }
    sendmsg(inquiry->socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void serve(struct switchboard *switchboard, int socket)
{
    struct inquiry inquiry = {.socket = socket};
    struct ucred peer;
    if (recv(socket, inquiry.request, sizeof inquiry.request, MSG_DONTWAIT) < (ssize_t)sizeof(struct wire_request) ||
        getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) ||
        memcmp(inquiry.request, switchboard->address.secret, WIRE_SECRET_SIZE) != 0)
        return;
    inquiry.pid = peer.pid;
    inquiry.uid = peer.uid;
    switchboard->answer(switchboard, &inquiry);
}

static void *run_switchboard(void *argument)
{
    struct switchboard *switchboard = argument;
    thread_prefer_low_latency();
    struct pollfd watched[FIRST_CONNECTION + MOST_CONNECTIONS] = {{switchboard->stop_event, POLLIN},
                                                                  {switchboard->listener, POLLIN}};
    size_t count = FIRST_CONNECTION;
    for (u64 last_tick = monotonic_ns(); !watched[STOP].revents;) {
        struct timespec sleep = timespec_of(excess(last_tick + switchboard->tick_ns, monotonic_ns()));
        ppoll(watched, count, &sleep, NULL);
        size_t kept = FIRST_CONNECTION;
        for (size_t i = FIRST_CONNECTION; i < count; i++) {
            if (watched[i].revents)
                serve(switchboard, watched[i].fd);
            if (watched[i].revents || watched[STOP].revents || (i == FIRST_CONNECTION && count == COUNT_OF(watched)))
                close(watched[i].fd);
            else
                watched[kept++] = watched[i];
        }
        count = kept;
        int socket = watched[LISTENER].revents && !watched[STOP].revents
                         ? accept4(switchboard->listener, NULL, NULL, SOCK_CLOEXEC)
                         : -1;
        if (socket >= 0)
            watched[count++] = (struct pollfd){socket, POLLIN, 0};
        if (monotonic_ns() >= last_tick + switchboard->tick_ns) {
            switchboard->tick(switchboard);
            last_tick = monotonic_ns();
        }
    }
    return NULL;
}

struct error *switchboard_start(struct switchboard *switchboard, const char *thread_name)
{
    struct sockaddr_un name = {.sun_family = AF_UNIX};
    memcpy(name.sun_path + 1, switchboard->address.name, WIRE_NAME_SIZE);
    switchboard->stop_event = eventfd(0, EFD_CLOEXEC);
    switchboard->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (switchboard->stop_event < 0 || switchboard->listener < 0 ||
        bind(switchboard->listener, (struct sockaddr *)&name,
             offsetof(struct sockaddr_un, sun_path) + 1 + WIRE_NAME_SIZE) ||
        listen(switchboard->listener, SOMAXCONN))
        return error_from_errno(errno, "cannot open a Unix socket for the command");
    TRY(thread_start(thread_name, run_switchboard, switchboard, &switchboard->thread));
    switchboard->is_running = true;
    return NULL;
}

void switchboard_stop(struct switchboard *switchboard)
{
    if (switchboard->is_running) {
        eventfd_write(switchboard->stop_event, 1);
        pthread_join(switchboard->thread, NULL);
    }
    switchboard->is_running = false;
    close_descriptor(&switchboard->listener);
    close_descriptor(&switchboard->stop_event);
}
