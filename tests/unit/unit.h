#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/error.h"
#include "base/hash.h"

#define TEST(name) static void name(void **state __attribute__((unused)))
#define RUN_TESTS(...)                                                                                                 \
    int main(void)                                                                                                     \
    {                                                                                                                  \
        const struct CMUnitTest tests[] = {__VA_ARGS__};                                                               \
        return cmocka_run_group_tests(tests, NULL, NULL);                                                              \
    }
#define CASE cmocka_unit_test

static inline void assert_succeeds(struct error *error)
{
    assert_string_equal(error ? error->message : "", "");
}

static inline void assert_fails_with(struct error *error, const char *part)
{
    assert_true(error && strstr(error->message, part));
    error_destroy(error);
}

/* The same numbers in every run. */
static inline u64 next_random(u64 *seed, u64 limit)
{
    return hash_number(hash_number(++*seed)) % limit;
}
