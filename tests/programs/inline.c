/* A hot chain of inlined functions inside one real function. */
#include "burn.h"
#define INLINE static inline __attribute__((always_inline))
INLINE void inl_inner(void)
{
    BURN(600);
}
INLINE void inl_middle(void)
{
    inl_inner();
    BURN(300);
}
INLINE void inl_outer(void)
{
    inl_middle();
}
NOINLINE void host(void)
{
    inl_outer();
    BURN(100);
}
int main(void)
{
    host();
    puts("ok");
    return 0;
}
