/* What a file was built with, as far as that decides how it may be watched. It works on stripped files. */
#pragma once

#include "binary/binary.h"

enum sanitizer {
    SANITIZER_NONE,
    SANITIZER_HARMLESS,
    SANITIZER_LEAK_CHECK, /* it traces its own threads at exit, and fails the program if it cannot */
};

enum sanitizer binary_sanitizer(const struct binary *binary);
bool binary_is_go(const struct binary *binary);
bool binary_is_haskell(const struct binary *binary);
bool binary_is_ocaml(const struct binary *binary);

/* Whether the name ends an entry of its string tables. Large tables of local symbols are passed over. */
bool binary_mentions_symbol(const struct binary *binary, const char *name);
/* Whether its read-only data holds a text that ends like this. */
bool binary_has_constant(const struct binary *binary, const char *text);
/* The addresses of symbols, of data too; 0 for those that it does not define. `names` ends with a NULL. */
void binary_find_symbols(const struct binary *binary, const char *const *names, u64 *addresses);

void binary_each_symbol(const struct binary *binary, void (*visit)(void *argument, const char *name, u64 address),
                        void *argument);
/* Whether they are a part of any of its constants or symbols. */
bool binary_has_words(const struct binary *binary, const char *text);
