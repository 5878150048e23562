/* kernel_entries calls|faults THREADS: each thread enters the kernel briefly every few microseconds. Prints the
 * percentage of the time that `compute` took, by the processor's own clock. */
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>
#include <x86intrin.h>

#include "burn.h"

enum { COMPUTE_CYCLES = 12000, PAGE = 4096, PAGES = 256, ROUNDS = 1500, MOST_THREADS = 8 };

struct worker {
    pthread_t thread;
    int makes_faults;
    unsigned long long computing, entering;
};

NOINLINE void compute(void)
{
    for (unsigned long long end = __rdtsc() + COMPUTE_CYCLES; __rdtsc() < end;)
        continue;
}

NOINLINE void enter_kernel(const volatile char *page)
{
    if (page)
        (void)*page;
    else
        getppid();
    NO_TAIL();
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    char *pages = mmap(NULL, (size_t)PAGES * PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED);
    for (int round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < PAGES; i++) {
            unsigned long long began = __rdtsc();
            compute();
            unsigned long long between = __rdtsc();
            enter_kernel(worker->makes_faults ? pages + i * PAGE : NULL);
            /* Longer times are when it lost its core. */
            unsigned long long ended = __rdtsc();
            if (ended - began < 3ULL * COMPUTE_CYCLES) {
                worker->computing += between - began;
                worker->entering += ended - between;
            }
        }
        CHECK(madvise(pages, (size_t)PAGES * PAGE, MADV_DONTNEED) == 0);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    static struct worker workers[MOST_THREADS];
    CHECK(argc == 3);
    long count = strtol(argv[2], NULL, 10);
    CHECK(count >= 1 && count <= MOST_THREADS);
    for (long i = 0; i < count; i++) {
        workers[i].makes_faults = !strcmp(argv[1], "faults");
        CHECK(pthread_create(&workers[i].thread, NULL, work, &workers[i]) == 0);
    }
    for (long i = 0; i < count; i++)
        pthread_join(workers[i].thread, NULL);
    printf("%.1f\n", 100.0 * (double)workers->computing / (double)(workers->computing + workers->entering));
    return 0;
}
