#include "record/ptrace/repair.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "record/proc.h"
#include "record/ptrace/remote_memory.h"

/* The kernel's own results, which only a tracer sees. The third restarts unless a signal handler runs. */
enum { ERESTARTSYS = 512, ERESTARTNOHAND = 514, ERESTART_RESTARTBLOCK = 516 };
enum { MEMORY_DEVICES = 1, LARGEST_TRANSFER = 0x7ffff000, SYS_EPOLL_PWAIT2 = 441, SYS_FUTEX_WAITV = 449 };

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

/* Whether only a signal can have cut it short: a file or a read of a pipe ends early for reasons of its own. */
static bool would_have_gone_on(pid_t tid, const struct system_call *call)
{
    if (call->number == SYS_getrandom)
        return true;
    SCOPED_FREE char *path = format_text("/proc/%d/fd/%d", tid, (int)call->arguments[0]);
    struct stat file;
    if (stat(path, &file) || S_ISREG(file.st_mode) || S_ISBLK(file.st_mode))
        return false;
    /* /dev/zero, /dev/full, /dev/random and /dev/urandom. */
    if (call->number == SYS_read)
        return S_ISCHR(file.st_mode) && major(file.st_rdev) == MEMORY_DEVICES && minor(file.st_rdev) >= 5 &&
               minor(file.st_rdev) <= 9;
    SCOPED_FREE char *info = format_text("fdinfo/%d", (int)call->arguments[0]);
    return !(proc_field(tid, info, "flags", 8) & O_NONBLOCK) &&
           (call->number == SYS_write || !(call->arguments[3] & MSG_DONTWAIT));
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
    if (call.result == -EINTR && call.number != SYS_close) {
        arch_set_result(&stop->registers, -ERESTARTNOHAND);
        tracee_set_registers(stop);
        return REPAIR_RESTARTED;
    }
    int buffer = short_transfer_buffer(&call);
    if (buffer < 0 || !stop->is_ours || !would_have_gone_on(stop->tid, &call) || has_signal_to_handle(stop->tid))
        return REPAIR_NONE;
    struct continuation_frame frame;
    if (!place_continuation(stop->tid, spare_code) ||
        (arch_continue_transfer(&stop->registers, spare_code, buffer, &frame) &&
         !remote_write(stop->tid, frame.address, frame.words, sizeof frame.words)))
        return REPAIR_IMPOSSIBLE;
    tracee_set_registers(stop);
    return REPAIR_CONTINUED;
}
