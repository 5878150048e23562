// Loads liba.so and libb.so in turn, at one address, and throws an exception each time round.
#include "load.h"
#include <stdexcept>

#define RUN(library, function)                                                                                         \
    do {                                                                                                               \
        void *handle = load(library);                                                                                  \
        reinterpret_cast<void (*)(long)>(dlsym(handle, function))(1);                                                  \
        CHECK(dlclose(handle) == 0);                                                                                   \
    } while (0)

extern "C" NOINLINE void use_a()
{
    RUN("liba.so", "a_work");
}

extern "C" NOINLINE void use_b()
{
    RUN("libb.so", "b_work");
    throw std::runtime_error("expected");
}

int main()
{
    int caught = 0;
    for (int i = 0; i < 400; i++) {
        try {
            use_a();
            use_b();
        } catch (const std::runtime_error &) {
            caught++;
        }
    }
    CHECK(caught == 400);
    puts("ok");
}
