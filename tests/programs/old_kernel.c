/* Preloaded into spent, it makes the kernel look like Linux 5.4 in the ways that spent can tell. */
#include <dlfcn.h>
#include <errno.h>
#include <linux/ioctl.h>
#include <linux/perf_event.h>
#include <stdlib.h>
#include <sys/syscall.h>

enum { FORMAT_LOST = 1 << 4, PROCMAP_QUERY_NUMBER = 17 };

static __attribute__((constructor)) void spare_the_target(void)
{
    unsetenv("LD_PRELOAD");
}

static long fail(int cause)
{
    errno = cause;
    return -1;
}

long syscall(long number, long a, long b, long c, long d, long e, long f)
{
    const struct perf_event_attr *event = (const struct perf_event_attr *)a;
    if (number == SYS_perf_event_open && a != -1 &&
        (event->build_id || (event->read_format & FORMAT_LOST) ||
         (event->inherit && (event->sample_type & PERF_SAMPLE_READ))))
        return fail(EINVAL);
    return ((long (*)(long, ...))dlsym(RTLD_NEXT, "syscall"))(number, a, b, c, d, e, f);
}

int ioctl(int descriptor, unsigned long request, long argument)
{
    if (_IOC_TYPE(request) == 'f' && _IOC_NR(request) == PROCMAP_QUERY_NUMBER)
        return (int)fail(ENOTTY);
    return (int)syscall(SYS_ioctl, descriptor, (long)request, argument, 0, 0, 0);
}
