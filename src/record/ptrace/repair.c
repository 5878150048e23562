#include "record/ptrace/repair.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/major.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/os.h"
#include "base/text.h"
#include "record/proc.h"
#include "record/ptrace/remote_memory.h"

/* The kernel's own results, which only a tracer sees. The third restarts unless a signal handler runs. */
enum { ERESTARTSYS = 512, ERESTARTNOHAND = 514, ERESTART_RESTARTBLOCK = 516 };
enum { LARGEST_TRANSFER = 0x7ffff000, SYS_EPOLL_PWAIT2 = 441, SYS_FUTEX_WAITV = 449 };

bool system_call_was_interrupted(const struct system_call *call)
{
    return call->result == -EINTR || (call->result <= -ERESTARTSYS && call->result >= -ERESTART_RESTARTBLOCK);
}

bool system_call_keeps_deadline(const struct system_call *call)
{
    /* clang-format off */
    switch (call->number) {
    case SYS_futex: case SYS_FUTEX_WAITV: case SYS_nanosleep: case SYS_clock_nanosleep: case SYS_restart_syscall:
    case SYS_poll: case SYS_ppoll: case SYS_select: case SYS_pselect6:
    case SYS_wait4: case SYS_waitid: case SYS_pause: case SYS_rt_sigsuspend: case SYS_flock:
        return true;
    case SYS_epoll_wait: case SYS_epoll_pwait:
        return (i32)call->arguments[3] < 0;
    default:
        return false;
    }
    /* clang-format on */
}

bool system_call_only_waits(const struct system_call *call)
{
    long number = call->number;
    return system_call_keeps_deadline(call) || number == SYS_epoll_wait || number == SYS_epoll_pwait ||
           number == SYS_EPOLL_PWAIT2 || number == SYS_rt_sigtimedwait;
}

bool system_call_receives(const struct system_call *call)
{
    long number = call->number;
    return number == SYS_read || number == SYS_readv || number == SYS_recvfrom || number == SYS_recvmsg ||
           number == SYS_accept || number == SYS_accept4;
}

/* The index of the buffer in a call that was to move all of it and has moved only a part, or -1. */
static int short_transfer_buffer(const struct system_call *call)
{
    long number = call->number;
    bool must_receive_all = number == SYS_recvfrom && (call->arguments[3] & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL;
    int buffer = number == SYS_getrandom ? 0 : 1;
    if (number != SYS_getrandom && number != SYS_read && number != SYS_write && number != SYS_sendto &&
        !must_receive_all)
        return -1;
    bool is_short = call->result > 0 && (u64)call->result < MIN(call->arguments[buffer + 1], LARGEST_TRANSFER);
    return is_short ? buffer : -1;
}

static u64 message_flags(const struct system_call *call)
{
    long number = call->number;
    return number == SYS_recvfrom || number == SYS_sendto   ? call->arguments[3]
           : number == SYS_recvmsg || number == SYS_sendmsg ? call->arguments[2]
                                                            : 0;
}

/* The same for a call with several buffers, which cannot be continued. */
static bool is_short_vector(pid_t tid, const struct system_call *call)
{
    enum { MOST_BUFFERS = 1024 };
    struct msghdr message = {.msg_iov = (struct iovec *)call->arguments[1], .msg_iovlen = call->arguments[2]};
    bool has_message =
        call->number == SYS_sendmsg || (call->number == SYS_recvmsg && (message_flags(call) & MSG_WAITALL));
    if (call->result <= 0 ||
        !(has_message ? remote_read(tid, call->arguments[1], &message, sizeof message) : call->number == SYS_writev))
        return false;
    struct iovec buffers[MOST_BUFFERS];
    size_t count =
        remote_read(tid, (u64)message.msg_iov, buffers, MIN(message.msg_iovlen, MOST_BUFFERS) * sizeof *buffers) /
        sizeof *buffers;
    u64 wanted = 0;
    for (size_t i = 0; i < count; i++)
        wanted += buffers[i].iov_len;
    return (u64)call->result < MIN(wanted, LARGEST_TRANSFER);
}

static char *descriptor_path(pid_t tid, const struct system_call *call)
{
    return format_text("/proc/%d/fd/%d", tid, (int)call->arguments[0]);
}

static bool is_stream_socket(const char *path)
{
    char protocol[32] = "";
    return getxattr(path, "system.sockprotoname", protocol, sizeof protocol - 1) > 0 &&
           (text_equals(protocol, "UNIX-STREAM") || strstr(protocol, "TCP"));
}

static bool is_terminal(const struct stat *file)
{
    unsigned driver = major(file->st_rdev);
    return S_ISCHR(file->st_mode) &&
           (driver == TTY_MAJOR || driver == TTYAUX_MAJOR || driver == UNIX98_PTY_SLAVE_MAJOR);
}

/* Whether only a signal can have cut it short. A file, a datagram or a read of a pipe ends early by itself. */
static bool would_have_gone_on(pid_t tid, const struct system_call *call)
{
    if (call->number == SYS_getrandom)
        return true;
    SCOPED_FREE char *path = descriptor_path(tid, call);
    struct stat file;
    if (stat(path, &file))
        return false;
    /* /dev/zero, /dev/full, /dev/random and /dev/urandom. */
    if (call->number == SYS_read)
        return S_ISCHR(file.st_mode) && major(file.st_rdev) == MEM_MAJOR && minor(file.st_rdev) >= 5 &&
               minor(file.st_rdev) <= 9;
    bool is_stream = system_call_receives(call)
                         ? is_stream_socket(path)
                         : S_ISSOCK(file.st_mode) || S_ISFIFO(file.st_mode) || is_terminal(&file);
    SCOPED_FREE char *info = format_text("fdinfo/%d", (int)call->arguments[0]);
    return is_stream && !(proc_field(tid, info, "flags", 8) & O_NONBLOCK) && !(message_flags(call) & MSG_DONTWAIT);
}

/* A socket may be set to gather several bytes before it returns any. Only a copy of its descriptor can tell. */
static bool socket_returns_at_once(pid_t pid, const struct system_call *call)
{
    SCOPED_DESCRIPTOR int process = (int)syscall(SYS_pidfd_open, pid, 0);
    SCOPED_DESCRIPTOR int copy = (int)syscall(SYS_pidfd_getfd, process, (int)call->arguments[0], 0);
    int least = 0;
    return !getsockopt(copy, SOL_SOCKET, SO_RCVLOWAT, &least, &(socklen_t){sizeof least}) && least == 1;
}

bool system_call_holds_no_data(pid_t pid, pid_t tid, const struct system_call *call)
{
    if (system_call_only_waits(call) || call->number == SYS_accept || call->number == SYS_accept4)
        return true;
    SCOPED_FREE char *path = descriptor_path(tid, call);
    struct stat file;
    if (!system_call_receives(call) || (message_flags(call) & MSG_WAITALL) || stat(path, &file))
        return false;
    /* Where spent is itself in a sandbox, these young calls might kill it. */
    return S_ISFIFO(file.st_mode) || (S_ISSOCK(file.st_mode) && !proc_field(getpid(), "status", "Seccomp", 10) &&
                                      socket_returns_at_once(pid, call));
}

bool has_own_sandbox(pid_t tid)
{
    return proc_field(tid, "status", "Seccomp", 10) != proc_field(getpid(), "status", "Seccomp", 10) ||
           proc_field(tid, "status", "Seccomp_filters", 10) != proc_field(getpid(), "status", "Seccomp_filters", 10);
}

static bool has_signal_to_handle(pid_t tid)
{
    u64 pending = proc_field(tid, "status", "SigPnd", 16) | proc_field(tid, "status", "ShdPnd", 16);
    return pending && (pending & ~proc_field(tid, "status", "SigBlk", 16) & proc_field(tid, "status", "SigCgt", 16));
}

static bool place_continuation(pid_t tid, u64 address)
{
    static const u8 unused[ARCH_CONTINUATION_SIZE];
    u8 present[ARCH_CONTINUATION_SIZE];
    if (!address || remote_read(tid, address, present, sizeof present) != sizeof present)
        return false;
    return !memcmp(present, arch_continuation_code, sizeof present) ||
           (!memcmp(present, unused, sizeof present) &&
            remote_write(tid, address, arch_continuation_code, sizeof present));
}

enum repair repair_system_call(struct tracee_stop *stop, u64 spare_code)
{
    struct system_call call;
    if (!stop->has_registers || !arch_system_call(&stop->registers, &call))
        return REPAIR_NONE;
    /* This also covers a signal that the thread ignores, which interrupts it only because it is traced. A close that
     * says EINTR has closed. */
    bool has_failed = call.result == -EINTR && call.number != SYS_close;
    /* The kernel would go on with restart_syscall, which a program's seccomp filter may punish. */
    if (has_failed || (call.result == -ERESTART_RESTARTBLOCK && stop->is_ours && has_own_sandbox(stop->tid))) {
        arch_set_result(&stop->registers, -ERESTARTNOHAND);
        tracee_set_registers(stop);
        return REPAIR_RESTARTED;
    }
    int buffer = short_transfer_buffer(&call);
    if (!stop->is_ours || (buffer < 0 && !is_short_vector(stop->tid, &call)) || !would_have_gone_on(stop->tid, &call) ||
        has_signal_to_handle(stop->tid))
        return REPAIR_NONE;
    struct continuation_frame frame;
    if (buffer < 0 || !place_continuation(stop->tid, spare_code) ||
        (arch_continue_transfer(&stop->registers, spare_code, buffer, &frame) &&
         !remote_write(stop->tid, frame.address, frame.words, sizeof frame.words)))
        return REPAIR_IMPOSSIBLE;
    tracee_set_registers(stop);
    return REPAIR_CONTINUED;
}
