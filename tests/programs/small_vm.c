/* small_vm [warm]: a VM in outline. Of its time 40% is in interpret, 20% in a helper of that, 30% in the collector and
 * 10% in load. With an argument it goes on to spend as long again outside the interpreter. */
#include "burn.h"

NOINLINE void copy_bytes(long parts)
{
    BURN(parts);
}

NOINLINE void collect(void)
{
    copy_bytes(300);
    NO_TAIL();
}

NOINLINE void interpret(void)
{
    collect();
    BURN(400);
    copy_bytes(200);
    NO_TAIL();
}

NOINLINE static void load(long parts)
{
    BURN(parts);
}

int main(int argc, char **argv)
{
    (void)argv;
    load(100);
    interpret();
    load(argc > 1 ? 1000 : 0);
    puts("ok");
    return 0;
}
