/* Time in the executable, a linked library and a dlopen'd one. */
#include "load.h"
void linked_work(long ms);
NOINLINE void exe_work(void)
{
    BURN(200);
}
int main(void)
{
    exe_work();
    linked_work(500);
    void (*plugin_work)(long) = dlsym(load("libplugin.so"), "plugin_work");
    CHECK(plugin_work);
    plugin_work(300);
    puts("ok");
    return 0;
}
