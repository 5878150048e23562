/* threads named: two named threads at 3:1.
 * threads short: 2,000 threads of 0.25 ms each, then the same total on the main thread. */
#include "burn.h"
#include <pthread.h>
static long short_ns;
NOINLINE void heavy_work(void)
{
    BURN(750);
}
NOINLINE void light_work(void)
{
    BURN(250);
}
NOINLINE void short_work(void)
{
    BURN_NS(250000, 30000);
}
NOINLINE void long_work(long ns)
{
    BURN_NS(ns, 300000);
}
NOINLINE void *heavy_thread(void *arg)
{
    pthread_setname_np(pthread_self(), "heavy");
    heavy_work();
    return arg;
}
NOINLINE void *light_thread(void *arg)
{
    pthread_setname_np(pthread_self(), "light");
    light_work();
    return arg;
}
NOINLINE void *short_thread(void *arg)
{
    long start = CPU_NS();
    short_work();
    __atomic_fetch_add(&short_ns, CPU_NS() - start, __ATOMIC_RELAXED);
    return arg;
}
static void run_pair(void *(*f)(void *), void *(*g)(void *))
{
    pthread_t a, b;
    CHECK(!pthread_create(&a, NULL, f, NULL) && !pthread_create(&b, NULL, g, NULL));
    CHECK(!pthread_join(a, NULL) && !pthread_join(b, NULL));
}
int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "named";
    if (!strcmp(mode, "named")) {
        run_pair(heavy_thread, light_thread);
    } else if (!strcmp(mode, "short")) {
        for (int i = 0; i < 1000; i++)
            run_pair(short_thread, short_thread);
        long_work(short_ns);
    } else {
        fputs("usage: threads named|short\n", stderr);
        return 2;
    }
    puts("ok");
    return 0;
}
