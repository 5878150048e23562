/* Three functions at 50/30/20, interleaved over ten rounds. */
#include "burn.h"
NOINLINE void work_50(void)
{
    BURN(50);
}
NOINLINE void work_30(void)
{
    BURN(30);
}
NOINLINE void work_20(void)
{
    BURN(20);
}
int main(void)
{
    for (int i = 0; i < 10; i++) {
        work_50();
        work_30();
        work_20();
    }
    puts("ok");
    return 0;
}
