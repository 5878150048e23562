/* counted WORK: leaf is called 3,000 times from often and 1,000 from seldom, and spins WORK rounds each time.
 * is_even and is_odd call each other, 110 and 100 times. */
#include "burn.h"

int is_odd(int number);

NOINLINE void leaf(long work)
{
    SPIN(work);
}

NOINLINE void often(long work)
{
    for (int i = 0; i < 3000; i++)
        leaf(work);
}

NOINLINE void seldom(long work)
{
    for (int i = 0; i < 1000; i++)
        leaf(work);
}

NOINLINE int is_even(int number) // NOLINT(misc-no-recursion): the cycle is the point
{
    int result = number ? is_odd(number - 1) : 1;
    NO_TAIL();
    return result;
}

NOINLINE int is_odd(int number) // NOLINT(misc-no-recursion)
{
    int result = number ? is_even(number - 1) : 0;
    NO_TAIL();
    return result;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    often(strtol(argv[1], NULL, 10));
    seldom(strtol(argv[1], NULL, 10));
    for (int i = 0; i < 10; i++)
        CHECK(is_even(20));
    puts("ok");
    return 0;
}
