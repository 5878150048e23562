/* One leaf, called equally often from two callers, at 90/10 cost. */
#include "burn.h"
NOINLINE void leaf(long ms)
{
    BURN(ms);
}
NOINLINE void costly_caller(void)
{
    leaf(90);
    NO_TAIL();
}
NOINLINE void cheap_caller(void)
{
    leaf(10);
    NO_TAIL();
}
int main(void)
{
    for (int i = 0; i < 10; i++) {
        costly_caller();
        cheap_caller();
    }
    puts("ok");
    return 0;
}
