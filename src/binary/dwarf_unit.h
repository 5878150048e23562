/* An index of one compile unit, built in one pass. libdw's own scope lookup walks the unit for every address,
 * which is a hundred times slower on C++. Private to dwarf_info.c. */
#pragma once

#include <elfutils/libdw.h>

#include "base/ranges.h"
#include "binary/binary.h"

/* A DIE that holds code or that qualifies names: a function, an inlined call, a class or a namespace. */
struct dwarf_scope {
    Dwarf_Die die;
    uintptr_t start, end; /* of the bytes of it and its children */
    u32 parent;           /* 0 at the top */
};

struct dwarf_unit {
    Dwarf_Die die;
    VECTOR(struct dwarf_scope) scopes; /* in file order, from 1 */
    range_vector code;                 /* the innermost scope of each address */
    bool is_haskell;
};

struct dwarf_unit *dwarf_unit_create(Dwarf_Die *die, const struct binary *binary);
void dwarf_unit_destroy(struct dwarf_unit *unit);
/* The innermost scope around a DIE of this unit, or 0. */
u32 dwarf_unit_enclosing_scope(const struct dwarf_unit *unit, const Dwarf_Die *die);

/* Adds a DIE's address ranges, but not those of code that the linker discarded. */
void dwarf_add_code_ranges(Dwarf_Die *die, const struct binary *binary, u32 value, range_vector *ranges);
