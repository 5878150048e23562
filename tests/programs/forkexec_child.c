/* The program that forkexec executes. */
#include "burn.h"
NOINLINE void exec_work(void)
{
    BURN(400);
}
int main(void)
{
    exec_work();
    return 0;
}
