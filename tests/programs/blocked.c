/* Known off-CPU time. Prints the wall time of each phase; fails if any wait gets EINTR. */
#include "burn.h"
#include <pthread.h>
#include <semaphore.h>
#include <sys/epoll.h>
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t held;
static double wall_ms(void)
{
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return (double)t.tv_sec * 1e3 + (double)t.tv_nsec / 1e6;
}
NOINLINE void cpu_work(void)
{
    BURN(200);
}
NOINLINE void sleep_wait(void)
{
    CHECK(!nanosleep(&(struct timespec){0, 300000000}, NULL));
}
NOINLINE void lock_wait(void)
{
    CHECK(!pthread_mutex_lock(&lock));
}
NOINLINE void event_wait(void)
{
    struct epoll_event event;
    CHECK(epoll_wait(epoll_create1(0), &event, 1, 100) == 0);
}
NOINLINE void *lock_holder(void *arg)
{
    pthread_mutex_lock(&lock);
    sem_post(&held);
    CHECK(!nanosleep(&(struct timespec){0, 400000000}, NULL));
    pthread_mutex_unlock(&lock);
    return arg;
}
#define TIMED(f)                                                                                                       \
    do {                                                                                                               \
        double t = wall_ms();                                                                                          \
        f();                                                                                                           \
        printf(#f " %.0f ms\n", wall_ms() - t);                                                                        \
    } while (0)
int main(void)
{
    pthread_t holder;
    TIMED(cpu_work);
    TIMED(sleep_wait);
    TIMED(event_wait);
    CHECK(!sem_init(&held, 0, 0) && !pthread_create(&holder, NULL, lock_holder, NULL));
    CHECK(!sem_wait(&held));
    TIMED(lock_wait);
    CHECK(!pthread_join(holder, NULL));
    puts("ok");
    return 0;
}
