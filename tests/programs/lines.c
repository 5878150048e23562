/* One function with two hot lines, at 90/10. */
#include "burn.h"

NOINLINE void two_loops(void)
{
    BURN(900); /* hot line */
    BURN(100); /* warm line */
}

int main(void)
{
    two_loops();
    puts("ok");
    return 0;
}
