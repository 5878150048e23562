// Template instances, overloads, and exceptions thrown through hot frames.
#include "burn.h"
#include <stdexcept>
namespace work
{
template <typename T, int Ms> struct Grinder {
    NOINLINE void run()
    {
        BURN(Ms);
    }
};
NOINLINE void overloaded(int)
{
    BURN(150);
}
NOINLINE void overloaded(const char *)
{
    BURN(50);
}

static long destroyed;
struct Guard {
    ~Guard()
    {
        destroyed++;
    }
};
NOINLINE void thrower(int depth)
{
    Guard guard;
    if (depth == 1)
        throw std::runtime_error("expected");
    thrower(depth - 1);
}
NOINLINE void throw_loop()
{
    long thrown = 0, caught = 0, end = CPU_NS() + 300000000;
    do {
        for (int i = 0; i < 20; i++, thrown++)
            try {
                thrower(8);
            } catch (const std::runtime_error &) {
                caught++;
            }
    } while (CPU_NS() < end);
    CHECK(caught == thrown && destroyed == 8 * thrown);
}
} // namespace work
int main()
{
    work::Grinder<int, 300>().run();
    work::Grinder<double, 200>().run();
    work::overloaded(1);
    work::overloaded("");
    work::throw_loop();
    puts("ok");
}
