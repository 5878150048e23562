/* A small work-stealing runtime for fibers, and a program on it that sorts for two requests.
 *
 *   spent -- ./fibers 2 && spent report --by centre --tree && spent report --by capability
 *
 * Any worker may run any fiber, so native stacks say only "sort". Cost centres tell which request it was for. */
#include <pthread.h>
#include <sched.h>
#include <spent.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <ucontext.h>

/* --- The runtime --- */

enum { MOST_WORKERS = 64, QUEUE_SIZE = 4096, STACK_SIZE = 64 * 1024 };

struct fiber {
    ucontext_t registers;
    struct worker *worker; /* that runs it now */
    void (*run)(struct fiber *self, void *argument);
    void *argument;
    bool has_returned;
    atomic_bool is_done;
    spent_fiber profiled;
    spent_context creator;
    char stack[STACK_SIZE];
};

/* Its owner takes the newest fiber, and thieves take the oldest. */
struct worker {
    struct runtime *runtime;
    pthread_t thread;
    pthread_mutex_t lock;
    struct fiber *queue[QUEUE_SIZE];
    size_t oldest, end;
    ucontext_t registers;
};

struct runtime {
    struct worker workers[MOST_WORKERS];
    unsigned worker_count;
    struct fiber *root;
    spent_name steals;
};

static void enqueue(struct worker *worker, struct fiber *fiber, bool as_oldest)
{
    pthread_mutex_lock(&worker->lock);
    if (worker->end - worker->oldest == QUEUE_SIZE)
        abort();
    worker->queue[(as_oldest ? --worker->oldest : worker->end++) % QUEUE_SIZE] = fiber;
    pthread_mutex_unlock(&worker->lock);
}

static struct fiber *dequeue(struct worker *worker, bool oldest)
{
    pthread_mutex_lock(&worker->lock);
    struct fiber *fiber =
        worker->end == worker->oldest ? NULL : worker->queue[(oldest ? worker->oldest++ : --worker->end) % QUEUE_SIZE];
    pthread_mutex_unlock(&worker->lock);
    return fiber;
}

static void begin_fiber(struct fiber *self)
{
    /* What it does is charged to whoever spawned it. */
    spent_adopt(self->creator);
    self->run(self, self->argument);
    self->has_returned = true;
    setcontext(&self->worker->registers);
}

static struct fiber *spawn(struct worker *worker, const char *name, void (*run)(struct fiber *, void *), void *argument)
{
    struct fiber *fiber = malloc(sizeof *fiber);
    if (!fiber)
        abort();
    memset(fiber, 0, offsetof(struct fiber, stack));
    fiber->run = run;
    fiber->argument = argument;
    fiber->profiled = spent_fiber_create(name);
    fiber->creator = spent_capture();
    getcontext(&fiber->registers);
    fiber->registers.uc_stack = (stack_t){.ss_sp = fiber->stack, .ss_size = STACK_SIZE};
    fiber->registers.uc_link = NULL;
    makecontext(&fiber->registers, (void (*)(void))begin_fiber, 1, fiber);
    enqueue(worker, fiber, false);
    return fiber;
}

/* The caller may come back on another worker. */
static void join(struct fiber *self, struct fiber *other)
{
    while (!other->is_done)
        swapcontext(&self->registers, &self->worker->registers);
    spent_fiber_destroy(other->profiled);
    free(other);
}

static struct fiber *find_work(struct worker *worker)
{
    struct runtime *runtime = worker->runtime;
    struct fiber *fiber = dequeue(worker, false);
    for (unsigned i = 1; !fiber && i < runtime->worker_count; i++) {
        fiber = dequeue(&runtime->workers[(size_t)(worker - runtime->workers + i) % runtime->worker_count], true);
        spent_counter_add(runtime->steals, fiber != NULL);
    }
    return fiber;
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    spent_capability_set((uint32_t)(worker - worker->runtime->workers));
    while (!worker->runtime->root->is_done) {
        struct fiber *fiber = find_work(worker);
        if (!fiber) {
            sched_yield();
            continue;
        }
        fiber->worker = worker;
        spent_fiber_switch(fiber->profiled);
        swapcontext(&worker->registers, &fiber->registers);
        spent_fiber_switch(SPENT_NO_FIBER);
        if (fiber->has_returned)
            fiber->is_done = true;
        else
            enqueue(worker, fiber, true);
    }
    return NULL;
}

static void run_on_workers(unsigned count, void (*run)(struct fiber *, void *))
{
    static struct runtime runtime;
    runtime.worker_count = count;
    runtime.steals = spent_intern("steals");
    for (unsigned i = 0; i < count; i++) {
        runtime.workers[i].runtime = &runtime;
        pthread_mutex_init(&runtime.workers[i].lock, NULL);
    }
    runtime.root = spawn(runtime.workers, "main", run, NULL);
    for (unsigned i = 0; i < count; i++)
        pthread_create(&runtime.workers[i].thread, NULL, work, &runtime.workers[i]);
    for (unsigned i = 0; i < count; i++)
        pthread_join(runtime.workers[i].thread, NULL);
}

/* --- The program --- */

enum { SMALL_PART = 20000, NUMBERS = 600000 };

struct part {
    unsigned *numbers;
    size_t count;
};

static int compare(const void *a, const void *b)
{
    return (*(const unsigned *)a > *(const unsigned *)b) - (*(const unsigned *)a < *(const unsigned *)b);
}

static void sort(struct fiber *self, void *argument)
{
    struct part *part = argument, low = {part->numbers, 0};
    if (part->count <= SMALL_PART) {
        qsort(part->numbers, part->count, sizeof *part->numbers, compare);
        return;
    }
    for (unsigned *at = part->numbers, pivot = at[part->count / 2]; at < part->numbers + part->count; at++) {
        unsigned number = *at;
        if (number < pivot || (number == pivot && !low.count)) {
            *at = low.numbers[low.count];
            low.numbers[low.count++] = number;
        }
    }
    struct part high = {part->numbers + low.count, part->count - low.count};
    struct fiber *first = spawn(self->worker, "sort", sort, &low), *second = spawn(self->worker, "sort", sort, &high);
    join(self, second);
    join(self, first);
}

static void serve(struct fiber *self, const char *request, int rounds)
{
    SPENT_SCOPE(request);
    struct part all = {malloc(NUMBERS * sizeof(unsigned)), NUMBERS};
    while (all.numbers && rounds--) {
        for (unsigned i = 0; i < NUMBERS; i++)
            all.numbers[i] = i * 2654435761U;
        join(self, spawn(self->worker, "sort", sort, &all));
        for (size_t i = 1; i < NUMBERS; i++)
            if (all.numbers[i - 1] > all.numbers[i])
                abort();
    }
    free(all.numbers);
}

static void serve_all(struct fiber *self, void *argument)
{
    (void)argument;
    serve(self, "large request", 12);
    serve(self, "small request", 4);
}

int main(int argc, char **argv)
{
    long workers = argc > 1 ? strtol(argv[1], NULL, 10) : 2;
    run_on_workers(workers < 1 || workers > MOST_WORKERS ? 1 : (unsigned)workers, serve_all);
    puts("ok");
    return 0;
}
