/* phases MODE: work whose shape changes.
 *   depth   shallow 200, then 400 under 3,000 frames, then shallow 900
 *   relay   the main thread 70, and a short new thread 30, in turns of a millisecond
 *   server  waits for a byte on stdin, then an old and a new thread work until stdin ends */
#include "burn.h"
#include <pthread.h>
#include <unistd.h>

NOINLINE void shallow_before(void)
{
    BURN(200);
}

NOINLINE void deep_leaf(void)
{
    BURN(400);
}

NOINLINE void shallow_after(void)
{
    BURN(900);
}

NOINLINE void descend(int depth) // NOLINT(misc-no-recursion): the depth is the point
{
    char pad[112];
    __asm__ volatile("" : "=m"(pad));
    if (depth)
        descend(depth - 1);
    else
        deep_leaf();
    __asm__ volatile("" ::"m"(pad));
}

NOINLINE void in_main(void)
{
    BURN_NS(700000, 10000);
}

NOINLINE void *in_child(void *unused)
{
    BURN_NS(300000, 10000);
    return unused;
}

NOINLINE void *old_thread(void *unused)
{
    BURN(100000);
    return unused;
}

NOINLINE void *new_thread(void *unused)
{
    BURN(100000);
    return unused;
}

static void serve(void)
{
    pthread_t thread;
    char byte;
    CHECK(!pthread_create(&thread, NULL, old_thread, NULL));
    puts("ready");
    fflush(stdout);
    while (read(STDIN_FILENO, &byte, 1) == 1)
        CHECK(!pthread_create(&thread, NULL, new_thread, NULL));
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    if (!strcmp(argv[1], "depth")) {
        shallow_before();
        descend(3000);
        shallow_after();
    } else if (!strcmp(argv[1], "relay")) {
        for (int i = 0; i < 700; i++) {
            pthread_t thread;
            in_main();
            CHECK(!pthread_create(&thread, NULL, in_child, NULL) && !pthread_join(thread, NULL));
        }
    } else {
        serve();
    }
    puts("ok");
    return 0;
}
