/* A library with one hot function, named by -DNAME=. All builds have the same layout. */
#include "burn.h"
NOINLINE void NAME(long ms)
{
    BURN(ms);
}
