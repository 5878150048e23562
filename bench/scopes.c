/* scopes THREADS: the nanoseconds of CPU time that entering and leaving a scope take, in the slowest thread. */
#include <pthread.h>
#include <spent.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { MOST_THREADS = 1024, ROUNDS = 40, PAIRS = 1000000 };

static double cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void *measure(void *median)
{
    double rounds[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        double start = cpu_ns();
        for (int i = 0; i < PAIRS; i++) {
            SPENT_SCOPE("measured");
            __asm__ volatile("" ::: "memory");
        }
        rounds[round] = (cpu_ns() - start) / PAIRS;
    }
    qsort(rounds, ROUNDS, sizeof *rounds, compare);
    *(double *)median = rounds[ROUNDS / 2];
    return NULL;
}

int main(int argc, char **argv)
{
    long count = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
    if (count < 1 || count > MOST_THREADS)
        return 2;
    pthread_t threads[MOST_THREADS];
    double medians[MOST_THREADS];
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, measure, &medians[i]);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    qsort(medians, (size_t)count, sizeof *medians, compare);
    printf("%.1f\n", medians[count - 1]);
    return 0;
}
