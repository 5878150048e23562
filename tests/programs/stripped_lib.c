/* Built in source order, then stripped: hidden_hot has no symbol and follows cold_exported. */
#include "burn.h"
static void hidden_hot(void);
NOINLINE void stripped_entry(void)
{
    hidden_hot();
    NO_TAIL();
}
NOINLINE int cold_exported(int x)
{
    return x * 7 + 1;
}
NOINLINE static void hidden_hot(void)
{
    BURN(800);
}
