/* An ELF file, held open so that it can still be read after it is deleted or replaced.
 *
 * A binary does not change once created and may be shared between threads. libelf's handles may not, so each
 * reader opens its own. They read with pread: a mapping would fault if the file were truncated. */
#pragma once

#include <gelf.h>
#include <sys/stat.h>

#include "base/cursor.h"
#include "base/vector.h"

enum { LONGEST_BUILD_ID = 64 };

struct build_id {
    u8 bytes[LONGEST_BUILD_ID];
    size_t size; /* 0 if there is none */
};

struct binary {
    int descriptor;
    char *path;
    char *root; /* where the process that mapped it has its "/", or NULL */
    struct stat status;
    struct build_id build_id;
    u32 machine;
    u64 entry;
    bool is_relocatable, has_interpreter;
    GElf_Phdr dynamic;
    VECTOR(GElf_Phdr) segments;
};

/* These return NULL for what is not ELF. The first takes over the descriptor either way. `root` may be NULL. */
struct binary *binary_create(int descriptor, const char *path, const char *root);
struct binary *binary_open(const char *path);
struct binary *binary_from_memory(const void *bytes, size_t size, const char *name);
/* This process's own vDSO, which every 64-bit process on the machine shares. */
struct binary *binary_open_vdso(void);
void binary_destroy(struct binary *binary);

/* False once the file has been overwritten with something else. Ask after reading, and discard what was read. */
bool binary_is_intact(const struct binary *binary);
/* The link-time address of a file offset. */
bool binary_address_of_offset(const struct binary *binary, u64 offset, u64 *address);
bool binary_is_code(const struct binary *binary, u64 address);
/* The value of a DT_ tag in the dynamic section. */
bool binary_dynamic_entry(const struct binary *binary, i64 tag, u64 *value);
/* Reads what lies in the file of the bytes at an address; the rest become zeros. */
void binary_read(const struct binary *binary, u64 address, void *bytes, size_t size);

/* The caller ends it with elf_end. NULL on failure, which the functions below accept. */
Elf *binary_open_elf(const struct binary *binary);
static inline void end_elf(Elf **elf)
{
    elf_end(*elf);
}
#define SCOPED_ELF SCOPED(end_elf)

/* Walks the sections: zero it, set `elf`, and call section_next. */
struct section {
    Elf *elf;
    Elf_Scn *handle;
    GElf_Shdr header;
    const char *name;
};
bool section_next(struct section *section);
#define EACH_SECTION(each, file) for (struct section each = {.elf = (file)}; section_next(&(each));)
/* Finds a section that has content in this file. */
bool section_find(Elf *elf, const char *name, struct section *section);
struct cursor section_content(const struct section *section);

bool build_id_equals(const struct build_id *a, const struct build_id *b);
/* Hexadecimal; the caller frees it. */
char *build_id_text(const struct build_id *id);
struct build_id build_id_of(const void *bytes, size_t size);
