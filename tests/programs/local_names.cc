// Inlined functions to which gcc gives no linkage name: one in an anonymous namespace, and a lambda.
#include "burn.h"

#define INLINE __attribute__((always_inline))

namespace outer
{
namespace
{
struct Hidden {
    INLINE static inline void grind()
    {
        BURN(500);
    }
};
} // namespace

NOINLINE void host(int)
{
    Hidden::grind();
    auto lambda = []() INLINE { BURN(500); };
    lambda();
}
} // namespace outer

int main()
{
    outer::host(1);
    puts("ok");
}
