/* Burns 0.5 s, then dies of SIGSEGV. */
#include "burn.h"
NOINLINE void doomed_work(void)
{
    BURN(500);
}
NOINLINE void write_through(volatile int *p)
{
    *p = 1;
}
int main(void)
{
    doomed_work();
    write_through(NULL);
    return 0;
}
