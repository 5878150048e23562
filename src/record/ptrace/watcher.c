#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/os.h"
#include "record/command.h"
#include "record/ptrace/tracee.h"
#include "record/ptrace/watch.h"

/* Ends the watcher's wait for a stop. Linux itself never sends it. */
#define ALARM_SIGNAL SIGSTKFLT

/* A tick gets at most one part in this many of a core, so many threads lower the rate and are not held up. */
enum { TICK_SHARE = 3 };
/* Where it takes that time from the target, one part in this many for each thread that it samples. */
enum { SHARED_TICK_SHARE = 36, TURN_SHARE = 18 };
static const u64 LAST_STOPS_NS = 500 * NS_PER_MS, REAP_INTERVAL_NS = 10 * NS_PER_MS, RARE_CENSUS_NS = 12 * NS_PER_MS;

struct request {
    pid_t pid, tid;
};

struct watcher {
    struct watch watch;
    pthread_t thread;
    bool is_running;
    sem_t wake;
    atomic_bool has_begun, is_stopping;
    VECTOR(struct request) requests; /* under the collector's lock */
    timer_t alarm;
};

static void ignore_alarm(int number)
{
    (void)number;
}

static bool create_alarm(timer_t *alarm)
{
    sigaction(ALARM_SIGNAL, &(struct sigaction){.sa_handler = ignore_alarm}, NULL);
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, ALARM_SIGNAL);
    pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = ALARM_SIGNAL, ._sigev_un._tid = gettid()};
    return timer_create(CLOCK_MONOTONIC, &event, alarm) == 0;
}

/* A thread that has changed its number in an exec is on no list. */
static bool holds_any(const struct watch *watch)
{
    return watch->held.count || tracee_is_held(0);
}

/* Serves threads as they stop, until none is held or the time has come. */
static void serve_until(struct watcher *watcher, u64 deadline)
{
    struct watch *watch = &watcher->watch;
    if (!holds_any(watch))
        return;
    /* It repeats, in case it first goes off just before the wait. */
    timer_settime(watcher->alarm, TIMER_ABSTIME,
                  &(struct itimerspec){timespec_of(watch->period), timespec_of(deadline)}, NULL);
    do
        sampler_serve(watch, monotonic_ns() < deadline);
    while (holds_any(watch) && monotonic_ns() < deadline);
    timer_settime(watcher->alarm, 0, &(struct itimerspec){0}, NULL);
    sampler_forget_dead(watch);
}

static void take_requests(struct watcher *watcher)
{
    SCOPED_LOCK(&watcher->watch.collector->lock);
    VECTOR_EACH (request, &watcher->requests)
        handover_begin(&watcher->watch, request->pid, request->tid);
    watcher->requests.count = 0;
}

static void tick(struct watcher *watcher)
{
    struct watch *watch = &watcher->watch;
    watch->now = monotonic_ns();
    turns_take(watch);
    take_requests(watcher);
    /* Turns come one at a tick, so the ticks must be cheap. */
    if (!watch->all_take_turns || watch_times_waits(watch) || watcher->is_stopping ||
        watch->now - watch->last_census >= RARE_CENSUS_NS)
        census_take(watch);
    if (!watch->setup.is_engine)
        return;
    SCOPED_LOCK(&watch->collector->lock);
    watch->ledger->open_ns = MOST_INTERVALS * watch->interval * MAX(watch->turns, 1);
    ledger_advance(watch->ledger, watch->now);
}

/* The ticks are uneven, so that they do not fall in step with the target's own timers. */
static u64 jittered(u64 interval, u64 seed)
{
    return interval * 3 / 4 + hash_number(seed) % (interval / 2);
}

static void adapt_interval(struct watch *watch, u64 cpu_of_tick)
{
    u64 share =
        watch_shares_core(watch) && watch->stops ? MAX(SHARED_TICK_SHARE / watch->stops, TICK_SHARE) : TICK_SHARE;
    if (watch->is_visiting)
        share = watch->turns > 1 ? TURN_SHARE : SHARED_TICK_SHARE;
    else if (watch->turns)
        share = MIN(share, TURN_SHARE);
    /* One slow tick, as when an unwind table is loaded, moves it only a little. */
    u64 wanted = MAX(watch->period, MIN(share * cpu_of_tick, 2 * watch->interval));
    watch->interval = (3 * watch->interval + wanted) / 4;
    watch->stops = 0;
}

static void watch_until_stopped(struct watcher *watcher)
{
    struct watch *watch = &watcher->watch;
    for (u64 cpu_before = clock_ns(CLOCK_THREAD_CPUTIME_ID); !watcher->is_stopping;) {
        tick(watcher);
        u64 next = watch->now + jittered(watch->interval, watch->now);
        serve_until(watcher, next);
        turns_plan(watch);
        u64 cpu = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        adapt_interval(watch, cpu - cpu_before);
        cpu_before = cpu;
        /* A visit is fair only if the timer begins it, and not the move to that core. */
        if (watch->is_visiting)
            next = MAX(next, monotonic_ns() + jittered(watch->period / 4, next));
        struct timespec deadline = timespec_of(next);
        if (watch->roster.processes.count || watch->setup.is_engine || watch_times_waits(watch) || holds_any(watch))
            sem_clockwait(&watcher->wake, CLOCK_MONOTONIC, &deadline);
        else
            sem_wait(&watcher->wake);
    }
}

/* When this thread ends the kernel lets go of whatever it still holds. */
static void *run_watcher(void *argument)
{
    struct watcher *watcher = argument;
    struct watch *watch = &watcher->watch;
    bool has_alarm = create_alarm(&watcher->alarm);
    watch->setup.may_trace &= has_alarm;
    turns_begin(watch);
    thread_prefer_low_latency();
    prctl(PR_SET_TIMERSLACK, 10 * NS_PER_US);
    while (!watcher->has_begun && !watcher->is_stopping)
        sem_wait(&watcher->wake);
    watch_until_stopped(watcher);

    serve_until(watcher, monotonic_ns() + LAST_STOPS_NS);
    watch->setup.may_trace = false;
    if (watcher->has_begun)
        tick(watcher);
    census_end(watch);
    core_warmers_deinit(&watch->warmers);
    if (has_alarm)
        timer_delete(watcher->alarm);
    return NULL;
}

struct error *watcher_create(const struct watcher_setup *setup, struct watcher **result)
{
    struct watcher *watcher = NEW(struct watcher);
    u64 period = NS_PER_S / setup->frequency;
    struct watch *watch = &watcher->watch;
    *watch = (struct watch){*setup, setup->ledger, setup->ledger->table.collector, period, period};
    remote_unwinder_init(&watch->unwinder, &watch->collector->images);
    sem_init(&watcher->wake, 0, 0);
    census_begin(watch);
    struct error *error = thread_start("spent-watch", run_watcher, watcher, &watcher->thread);
    watcher->is_running = !error;
    if (error)
        watcher_destroy(watcher);
    else
        *result = watcher;
    return error;
}

void watcher_begin(struct watcher *watcher)
{
    watcher->has_begun = true;
    sem_post(&watcher->wake);
}

void watcher_notify(struct watcher *watcher, const struct task *task)
{
    vector_push(&watcher->requests, (struct request){task->process->pid, task->tid});
    sem_post(&watcher->wake);
}

void watcher_stop(struct watcher *watcher)
{
    if (!watcher->is_running)
        return;
    watcher->is_stopping = true;
    sem_post(&watcher->wake);
    /* Seizing a thread waits for an exec in its process, which in turn waits until dead tracees are reaped. */
    while (!thread_join_within(watcher->thread, REAP_INTERVAL_NS))
        reap_strays(watcher->watch.setup.is_attached ? 0 : watcher->watch.setup.pid);
    watcher->is_running = false;
}

void watcher_destroy(struct watcher *watcher)
{
    if (!watcher)
        return;
    watcher_stop(watcher);
    struct watch *watch = &watcher->watch;
    roster_deinit(&watch->roster);
    remote_unwinder_deinit(&watch->unwinder);
    thread_files_close(&watch->own_files);
    map_deinit(&watch->sanitizers);
    map_deinit(&watch->strangers);
    vector_deinit(&watch->held);
    vector_deinit(&watcher->requests);
    free(watcher);
}
