/* A very small program with inlining, a tail call, an import and a loop. tests/fuzz/inputs are made from it. */
#include <stdio.h>

static volatile unsigned long sink;

static inline __attribute__((always_inline)) void inner(unsigned long rounds)
{
    while (rounds--)
        sink = sink * 3 + 1;
}

__attribute__((noinline)) static int leaf(unsigned long rounds)
{
    inner(rounds);
    return puts("ok");
}

__attribute__((noinline)) static int middle(unsigned long rounds)
{
    inner(rounds);
    return leaf(rounds * 2);
}

int main(int count, char **words)
{
    return middle(count * 10000000UL) < 0 || !words;
}
