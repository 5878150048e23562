/* Most time is in a function whose name was stripped; see stripped_lib.c. */
#include "burn.h"
void stripped_entry(void);
int cold_exported(int);
NOINLINE void exe_work(void)
{
    BURN(200);
}
int main(void)
{
    CHECK(cold_exported(1) == 8);
    exe_work();
    stripped_entry();
    puts("ok");
    return 0;
}
