/* With -DLIBRARY, a library that has more thread-local storage than an audit library leaves room for. */
#include <stdio.h>

long next_in(int slot);

#ifdef LIBRARY
__thread long slots[1000];

long next_in(int slot)
{
    return slots[slot]++;
}
#else
int main(int count, char **words)
{
    long sum = 0;
    for (int i = 0; i < 1000; i++)
        sum += next_in(i % 10);
    printf("%ld %s\n", sum, words[count - 1]);
    return 0;
}
#endif
