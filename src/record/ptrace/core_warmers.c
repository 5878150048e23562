#include "record/ptrace/core_warmers.h"

#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "base/memory.h"
#include "base/os.h"

static const u64 LONGEST_SPIN_NS = 3 * NS_PER_MS;
/* It stays a moment longer, until the released thread is back. */
static const u64 AFTERGLOW_NS = 50 * NS_PER_US;

struct warmer {
    pthread_t thread;
    bool is_running;
    int core;
    sem_t wake;
    _Atomic u64 until;
    atomic_bool is_asleep, is_ending;
};

static void *run_warmer(void *argument)
{
    struct warmer *warmer = argument;
    cpu_set_t core;
    CPU_ZERO(&core);
    CPU_SET(warmer->core, &core);
    if (sched_setaffinity(0, sizeof core, &core) || sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){0}))
        return NULL;
    while (!warmer->is_ending) {
        if (monotonic_ns() < warmer->until)
            continue;
        warmer->is_asleep = true;
        sem_wait(&warmer->wake);
    }
    return NULL;
}

static struct warmer *warmer_of(struct core_warmers *warmers, int core)
{
    struct warmer *warmer = map_get_pointer(&warmers->by_core, (u64)core);
    if (warmer)
        return warmer;
    warmer = NEW(struct warmer);
    warmer->core = core;
    sem_init(&warmer->wake, 0, 0);
    map_put_pointer(&warmers->by_core, (u64)core, warmer);
    /* Without one, samples only cost more. */
    struct error *error = thread_start("spent-warm", run_warmer, warmer, &warmer->thread);
    warmer->is_running = !error;
    error_destroy(error);
    return warmer;
}

void core_warmers_spin(struct core_warmers *warmers, int core)
{
    struct warmer *warmer = warmer_of(warmers, core);
    warmer->until = monotonic_ns() + LONGEST_SPIN_NS;
    if (atomic_exchange(&warmer->is_asleep, false))
        sem_post(&warmer->wake);
}

void core_warmers_rest(struct core_warmers *warmers, int core)
{
    struct warmer *warmer = map_get_pointer(&warmers->by_core, (u64)core);
    if (warmer)
        warmer->until = monotonic_ns() + AFTERGLOW_NS;
}

void core_warmers_deinit(struct core_warmers *warmers)
{
    /* On its own core a warmer might wait long for the moment that it needs in order to end. */
    cpu_set_t anywhere;
    bool may_move = sched_getaffinity(0, sizeof anywhere, &anywhere) == 0;
    MAP_EACH (struct warmer, warmer, &warmers->by_core) {
        if (warmer->is_running && may_move)
            pthread_setaffinity_np(warmer->thread, sizeof anywhere, &anywhere);
        warmer->is_ending = true;
        sem_post(&warmer->wake);
    }
    MAP_EACH (struct warmer, warmer, &warmers->by_core) {
        if (warmer->is_running)
            pthread_join(warmer->thread, NULL);
        free(warmer);
    }
    map_deinit(&warmers->by_core);
}
