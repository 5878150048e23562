/* Fills a symbol table from ELF files. */
#include <lzma.h>

#include "base/text.h"
#include "binary/frame_ranges.h"
#include "binary/plt.h"
#include "binary/symbols.h"

enum { LARGEST_MINI_DEBUG_INFO = 256 << 20 };

/* Symbols without a size that mark a place, or that other people's nameless code tends to follow. */
static bool is_false_neighbour(const char *name)
{
    static const char *const names[] = {"frame_dummy",       "etext", "_etext", "__etext", "data_start", "__data_start",
                                        "__executable_start"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (text_equals(name, names[i]))
            return true;
    return text_starts_with(name, "__start_") || text_starts_with(name, "__stop_");
}

static u32 alias_rank(const GElf_Sym *symbol)
{
    /* An indirect function's symbol is the address of its resolver, which has a truer name if it has one. */
    u8 binding = GELF_ST_BIND(symbol->st_info), type = GELF_ST_TYPE(symbol->st_info);
    u32 rank = type == STT_FUNC ? 0 : type == STT_GNU_IFUNC ? SYMBOL_RANK_INDIRECT : SYMBOL_RANK_LABEL;
    return rank + (binding == STB_LOCAL ? 2 : binding == STB_WEAK);
}

static void add_symbols(struct symbol_table *table, const struct binary *binary, const struct section *section)
{
    Elf_Data *data = elf_getdata(section->handle, NULL);
    GElf_Sym symbol;
    for (int i = 0; data && gelf_getsym(data, i, &symbol); i++) {
        u8 type = GELF_ST_TYPE(symbol.st_info);
        bool may_be_code = type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE;
        if (!may_be_code || symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS ||
            !binary_is_code(binary, symbol.st_value))
            continue;
        const char *name = elf_strptr(section->elf, section->header.sh_link, symbol.st_name);
        if (name && *name && (symbol.st_size || !text_starts_with(name, ".L")))
            symbol_table_add(table, symbol.st_value, symbol.st_size, name,
                             symbol.st_size || !is_false_neighbour(name) ? alias_rank(&symbol) : SYMBOL_RANK_BOUNDARY);
    }
}

/* Takes over `elf`. */
static void add_file(struct symbol_table *table, const struct binary *binary, Elf *elf)
{
    if (!elf)
        return;
    vector_push(&table->files, elf);
    EACH_SECTION (section, elf) {
        if (section.header.sh_type == SHT_SYMTAB || section.header.sh_type == SHT_DYNSYM)
            add_symbols(table, binary, &section);
        table->is_complete |= section.header.sh_type == SHT_SYMTAB;
    }
}

static bool decompress_xz(struct cursor input, struct buffer *output)
{
    lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret result = lzma_stream_decoder(&stream, LARGEST_MINI_DEBUG_INFO, 0);
    stream.next_in = input.at;
    stream.avail_in = input.left;
    while (result == LZMA_OK && output->size < LARGEST_MINI_DEBUG_INFO) {
        stream.avail_out = 64 * KIB;
        stream.next_out = (u8 *)buffer_reserve(output, stream.avail_out);
        result = lzma_code(&stream, LZMA_FINISH);
        output->size = stream.total_out;
    }
    lzma_end(&stream);
    return result == LZMA_STREAM_END;
}

/* Fedora and its relatives keep the local symbols of a stripped file in a compressed ELF file inside it. */
static void add_mini_debug_info(struct symbol_table *table, const struct binary *binary, Elf *elf)
{
    struct section section;
    SCOPED_BUFFER(image);
    if (section_find(elf, ".gnu_debugdata", &section) && decompress_xz(section_content(&section), &image))
        add_file(table, binary, elf_memory(arena_copy(&table->names, image.bytes, image.size), image.size));
}

static void add_code_sections(struct symbol_table *table, const struct binary *binary, Elf *elf)
{
    EACH_SECTION (section, elf)
        if (section.header.sh_flags & SHF_EXECINSTR)
            vector_push(&table->sections,
                        (struct range){section.header.sh_addr, section.header.sh_addr + section.header.sh_size, 0});
    if (table->sections.count)
        return;
    VECTOR_EACH (segment, &binary->segments)
        if (segment->p_flags & PF_X)
            vector_push(&table->sections, (struct range){segment->p_vaddr, segment->p_vaddr + segment->p_memsz, 0});
}

/* The ELF header names one function even in a stripped program. */
static void add_entry_point(struct symbol_table *table, const struct binary *binary)
{
    const struct range *frame = vector_find_range(&table->frames, binary->entry);
    /* Old linkers gave a library the start of its code as an entry, so require start-up code's small size too. */
    enum { LONGEST_START = 64 };
    if (!table->is_complete && frame && frame->start == binary->entry && frame->end - frame->start <= LONGEST_START &&
        !strstr(path_base_name(binary->path), ".so"))
        symbol_table_add(table, frame->start, frame->end - frame->start, "_start", UINT32_MAX);
}

void symbol_table_read(struct symbol_table *table, const struct binary *binary, const struct binary *debug_file)
{
    Elf *elf = binary_open_elf(binary);
    if (!elf)
        return;
    add_file(table, binary, elf);
    if (debug_file && !table->is_complete)
        add_file(table, binary, binary_open_elf(debug_file));
    if (!table->is_complete)
        add_mini_debug_info(table, binary, elf);
    add_code_sections(table, binary, elf);
    frame_ranges_read(binary, elf, &table->frames);
    add_entry_point(table, binary);
    plt_add_symbols(table, binary, elf);
    symbol_table_finish(table);
}
