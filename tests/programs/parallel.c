/* parallel MODE THREADS: 480 ms of work.
 *   even      shared equally
 *   serial    half of it by one thread, first
 *   lock      all of it under one mutex
 *   skewed    five sixths of it by one thread
 *   wasteful  all of it by every thread, of which all but the first call it waste */
#include "burn.h"
#include <pthread.h>

enum { WORK = 480, MOST_THREADS = 8 };
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static const char *mode;
static long count;

static int is(const char *name)
{
    return strcmp(mode, name) == 0;
}

NOINLINE void compute(long ms)
{
    BURN(ms);
}

NOINLINE void waste(long ms)
{
    BURN(ms);
}

NOINLINE void guarded(long ms)
{
    for (; ms > 0; ms -= 3) {
        pthread_mutex_lock(&mutex);
        BURN(3);
        pthread_mutex_unlock(&mutex);
    }
}

NOINLINE void load_input(void)
{
    BURN(WORK / 2);
}

static void *work(void *place)
{
    long index = *(long *)place;
    if (is("lock"))
        guarded(WORK / count);
    else if (is("wasteful"))
        (index ? waste : compute)(WORK);
    else if (is("skewed") && count > 1)
        compute(index ? WORK / 6 / (count - 1) : WORK * 5 / 6);
    else
        compute(WORK / count / (is("serial") ? 2 : 1));
    return NULL;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    mode = argv[1];
    count = strtol(argv[2], NULL, 10);
    CHECK(count > 0 && count <= MOST_THREADS);
    if (is("serial"))
        load_input();
    pthread_t threads[MOST_THREADS];
    long indexes[MOST_THREADS];
    for (long i = 0; i < count; i++) {
        indexes[i] = i;
        CHECK(pthread_create(&threads[i], NULL, work, &indexes[i]) == 0);
    }
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    puts("ok");
    return 0;
}
