#include "binary/binary.h"

#include <elfutils/libdwelf.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/files.h"
#include "base/os.h"
#include "base/text.h"

static const u64 LARGEST_SEGMENT = UINT64_C(1) << 47;

struct build_id build_id_of(const void *bytes, size_t size)
{
    struct build_id id = {.size = MIN(size, LONGEST_BUILD_ID)};
    if (id.size)
        memcpy(id.bytes, bytes, id.size);
    return id;
}

bool build_id_equals(const struct build_id *a, const struct build_id *b)
{
    return a->size == b->size && !memcmp(a->bytes, b->bytes, a->size);
}

char *build_id_text(const struct build_id *id)
{
    struct buffer text = {0};
    for (size_t i = 0; i < id->size; i++)
        buffer_printf(&text, "%02x", id->bytes[i]);
    return buffer_take_text(&text);
}

static struct build_id read_build_id(Elf *elf)
{
    const void *bytes = NULL;
    ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &bytes) : 0;
    return build_id_of(bytes, size > 0 ? (size_t)size : 0);
}

Elf *binary_open_elf(const struct binary *binary)
{
    elf_version(EV_CURRENT);
    return elf_begin(binary->descriptor, ELF_C_READ, NULL);
}

static bool read_headers(struct binary *binary)
{
    SCOPED_ELF Elf *elf = binary_open_elf(binary);
    GElf_Ehdr header;
    if (!elf || elf_kind(elf) != ELF_K_ELF || !gelf_getehdr(elf, &header))
        return false;
    binary->machine = header.e_machine;
    binary->entry = header.e_entry;
    binary->build_id = read_build_id(elf);
    GElf_Phdr segment;
    binary->is_relocatable = header.e_type == ET_DYN;
    for (int i = 0; gelf_getphdr(elf, i, &segment); i++) {
        /* Readers allocate and loop by these sizes. */
        segment.p_filesz =
            MIN(MIN(segment.p_filesz, segment.p_memsz), excess((u64)binary->status.st_size, segment.p_offset));
        if (segment.p_type == PT_LOAD && segment.p_memsz < LARGEST_SEGMENT &&
            segment.p_vaddr < UINT64_MAX - MIB - segment.p_memsz)
            vector_push(&binary->segments, segment);
        if (segment.p_type == PT_DYNAMIC)
            binary->dynamic = segment;
        binary->has_interpreter |= segment.p_type == PT_INTERP;
    }
    return true;
}

struct binary *binary_create(int descriptor, const char *path, const char *root)
{
    if (descriptor < 0)
        return NULL;
    struct binary *binary = NEW(struct binary);
    binary->descriptor = descriptor;
    binary->path = copy_text(path);
    binary->root = root ? copy_text(root) : NULL;
    if (fstat(descriptor, &binary->status) == 0 && read_headers(binary))
        return binary;
    binary_destroy(binary);
    return NULL;
}

struct binary *binary_open(const char *path)
{
    return binary_create(open_regular_file(path), path, NULL);
}

struct binary *binary_from_memory(const void *bytes, size_t size, const char *name)
{
    int descriptor = memfd_create("spent", MFD_CLOEXEC);
    if (descriptor >= 0 && write_fully(descriptor, bytes, size))
        close_descriptor(&descriptor);
    return binary_create(descriptor, name, NULL);
}

struct binary *binary_open_vdso(void)
{
    const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    /* The section headers come last in it. */
    return header
               ? binary_from_memory(header, header->e_shoff + (size_t)header->e_shnum * header->e_shentsize, "[vdso]")
               : NULL;
}

void binary_destroy(struct binary *binary)
{
    if (!binary)
        return;
    close_descriptor(&binary->descriptor);
    free(binary->path);
    free(binary->root);
    vector_deinit(&binary->segments);
    free(binary);
}

bool binary_is_intact(const struct binary *binary)
{
    struct stat now;
    if (fstat(binary->descriptor, &now) || now.st_size != binary->status.st_size)
        return false;
    const struct stat *then = &binary->status;
    if (!memcmp(&now.st_ctim, &then->st_ctim, sizeof now.st_ctim))
        return true;
    /* Deleting or renaming a file moves its ctime too, and copying over it can keep its mtime. */
    if (!binary->build_id.size)
        return !memcmp(&now.st_mtim, &then->st_mtim, sizeof now.st_mtim);
    SCOPED_ELF Elf *elf = binary_open_elf(binary);
    struct build_id current = read_build_id(elf);
    return build_id_equals(&current, &binary->build_id);
}

bool binary_address_of_offset(const struct binary *binary, u64 offset, u64 *address)
{
    VECTOR_EACH (segment, &binary->segments) {
        if (offset - segment->p_offset < segment->p_filesz) {
            *address = offset - segment->p_offset + segment->p_vaddr;
            return true;
        }
    }
    return false;
}

bool binary_is_code(const struct binary *binary, u64 address)
{
    VECTOR_EACH (segment, &binary->segments)
        if ((segment->p_flags & PF_X) && address - segment->p_vaddr < segment->p_memsz)
            return true;
    return false;
}

void binary_read(const struct binary *binary, u64 address, void *bytes, size_t size)
{
    memset(bytes, 0, size);
    VECTOR_EACH (segment, &binary->segments) {
        u64 start = MAX(address, segment->p_vaddr), end = MIN(address + size, segment->p_vaddr + segment->p_filesz);
        off_t offset = (off_t)(start - segment->p_vaddr + segment->p_offset);
        if (start < end && pread(binary->descriptor, (u8 *)bytes + (start - address), end - start, offset) < 0)
            return;
    }
}

bool binary_dynamic_entry(const struct binary *binary, i64 tag, u64 *value)
{
    enum { MOST_ENTRIES = 1024 };
    Elf64_Dyn entries[MOST_ENTRIES];
    size_t count = MIN(binary->dynamic.p_filesz / sizeof *entries, MOST_ENTRIES);
    binary_read(binary, binary->dynamic.p_vaddr, entries, count * sizeof *entries);
    for (size_t i = 0; i < count && entries[i].d_tag != DT_NULL; i++) {
        if (entries[i].d_tag == tag) {
            *value = entries[i].d_un.d_val;
            return true;
        }
    }
    return false;
}

bool section_next(struct section *section)
{
    size_t names;
    if (!section->elf || elf_getshdrstrndx(section->elf, &names))
        return false;
    while ((section->handle = elf_nextscn(section->elf, section->handle))) {
        if (!gelf_getshdr(section->handle, &section->header))
            continue;
        section->name = elf_strptr(section->elf, names, section->header.sh_name) ?: "";
        return true;
    }
    return false;
}

bool section_find(Elf *elf, const char *name, struct section *section)
{
    for (*section = (struct section){.elf = elf}; section_next(section);)
        if (section->header.sh_type != SHT_NOBITS && text_equals(section->name, name))
            return true;
    return false;
}

struct cursor section_content(const struct section *section)
{
    Elf_Data *data = elf_getdata(section->handle, NULL);
    return data && data->d_buf ? cursor_over(data->d_buf, data->d_size) : cursor_over(NULL, 0);
}
