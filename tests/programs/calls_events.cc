/* calls_events MODE: `step` is called 1,000 times for each mode, in ways that make counting hard. */
#include "load.h"
#include <csignal>
#include <pthread.h>
#include <stdexcept>
#include <sys/time.h>
#include <sys/wait.h>

static volatile int steps, signals;

extern "C" {
NOINLINE int step(int x)
{
    return x * 7 + 100000;
}

NOINLINE void repeat(int times)
{
    for (int i = 0; i < times; i++)
        steps = step(i);
}

NOINLINE void thrower()
{
    repeat(1);
    throw std::runtime_error("thrown");
}

NOINLINE void busy()
{
    NO_TAIL();
}

NOINLINE void on_signal(int)
{
    if (signals < 1000) {
        signals = signals + 1;
        repeat(1);
    }
}

NOINLINE void *short_thread(void *)
{
    repeat(2);
    return nullptr;
}
}

static void forks(char *self)
{
    repeat(100);
    for (int i = 0; i < 4; i++) {
        if (fork())
            continue;
        repeat(100);
        if (i % 2)
            execl(self, self, "part", nullptr);
        _exit(0);
    }
    repeat(100);
    for (int status; wait(&status) > 0;)
        CHECK(status == 0);
}

static void exceptions()
{
    for (int i = 0; i < 1000; i++) {
        try {
            thrower();
        } catch (const std::runtime_error &) {
            signals = signals + 1;
        }
    }
    CHECK(signals == 1000);
}

/* The handler interrupts the counting of `busy`, whose true number is printed. */
static void interruptions()
{
    signal(SIGALRM, on_signal);
    itimerval often = {{0, 100}, {0, 100}};
    setitimer(ITIMER_REAL, &often, nullptr);
    long calls = 0;
    for (; signals < 1000; calls++)
        busy();
    signal(SIGALRM, SIG_IGN);
    printf("%ld\n", calls);
}

static void threads()
{
    for (int i = 0; i < 500; i++) {
        pthread_t thread;
        CHECK(!pthread_create(&thread, nullptr, short_thread, nullptr) && !pthread_join(thread, nullptr));
    }
}

/* The two libraries take each other's place. */
static void reloads()
{
    for (int i = 0; i < 10; i++) {
        void *library = load(i % 2 ? "libodd.so" : "libeven.so");
        auto entry = reinterpret_cast<int (*)(int)>(dlsym(library, i % 2 ? "odd_entry" : "even_entry"));
        for (int call = 0; call <= i; call++)
            entry(0);
        dlclose(library);
    }
    repeat(1000);
}

int main(int, char **argv)
{
    const struct {
        const char *name;
        void (*run)();
    } modes[] = {{"exceptions", exceptions},
                 {"signals", interruptions},
                 {"threads", threads},
                 {"reloads", reloads},
                 {"part", [] { repeat(200); }},
                 {"exit", [] { repeat(1000), _exit(3); }},
                 {"crash", [] { repeat(1000), raise(SIGSEGV); }},
                 {"kill", [] { repeat(1000), raise(SIGKILL); }}};
    for (const auto &mode : modes)
        if (!strcmp(mode.name, argv[1]))
            mode.run();
    if (!strcmp(argv[1], "forks"))
        forks(argv[0]);
    puts("ok");
    return 0;
}
