#include "binary/dwarf_info.h"

#include <ctype.h>
#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/files.h"
#include "base/hash.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "binary/dwarf_unit.h"
#include "binary/haskell.h"

/* Bounds on chains of references, which a damaged file can make circular. */
enum { MOST_ORIGINS = 8, MOST_QUALIFIERS = 32 };

struct dwarf_info {
    const struct binary *binary;
    bool may_open_split_files; /* libdw opens whatever the DWARF names */
    Dwarf *dwarf, *shared_dwarf;
    Elf *elf, *shared_elf;
    struct binary *shared_file;
    VECTOR(Dwarf_Die) unit_dies;
    range_vector unit_ranges; /* by index in unit_dies */
    struct map units;         /* Dwarf_CU * -> struct dwarf_unit * */
    struct map functions;     /* a DIE's bytes -> struct source_function * */
    struct map paths;         /* libdw's file name -> its full path */
    struct arena arena;
};

/* libdw reads past the end of a table of strings that lacks its last NUL. The data is our own copy. */
static Dwarf *begin_dwarf(Elf *elf)
{
    Dwarf *dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
    EACH_SECTION (section, dwarf ? elf : NULL) {
        bool has_strings = text_contains_any(section.name, (const char *[]){"debug_str", "debug_line_str", NULL}) &&
                           !strstr(section.name, "_offsets");
        struct cursor strings = has_strings ? section_content(&section) : cursor_over(NULL, 0);
        if (strings.left)
            ((u8 *)strings.at)[strings.left - 1] = '\0';
    }
    return dwarf;
}

/* False if the DWARF refers to a shared file that cannot be had: its names would be missing or another build's. */
static bool attach_shared_file(struct dwarf_info *info, const struct binary *file, const struct debug_search *search)
{
    const char *name;
    const void *id_bytes;
    ssize_t id_size = dwelf_dwarf_gnu_debugaltlink(info->dwarf, &name, &id_bytes);
    if (id_size <= 0)
        return true;
    struct build_id id = build_id_of(id_bytes, (size_t)id_size);
    info->shared_file = debug_file_find_shared(file, name, &id, search);
    info->shared_elf = info->shared_file ? binary_open_elf(info->shared_file) : NULL;
    info->shared_dwarf = begin_dwarf(info->shared_elf);
    if (info->shared_dwarf)
        dwarf_setalt(info->dwarf, info->shared_dwarf);
    return info->shared_dwarf != NULL;
}

/* clang writes no .debug_aranges, so the units' own ranges are the only complete index. */
static void index_units(struct dwarf_info *info)
{
    Dwarf_Die die;
    u8 type;
    for (Dwarf_CU *unit = NULL; dwarf_get_units(info->dwarf, unit, &unit, NULL, &type, &die, NULL) == 0;) {
        if (type != DW_UT_compile && type != DW_UT_skeleton)
            continue;
        dwarf_add_code_ranges(&die, info->binary, (u32)info->unit_dies.count, &info->unit_ranges);
        vector_push(&info->unit_dies, die);
    }
    ranges_flatten(&info->unit_ranges);
}

struct dwarf_info *dwarf_info_create(const struct binary *binary, const struct binary *file,
                                     const struct debug_search *search)
{
    struct dwarf_info *info = NEW(struct dwarf_info);
    info->binary = binary;
    info->may_open_split_files = geteuid() || is_trusted_file(&file->status);
    info->elf = binary_open_elf(file);
    info->dwarf = begin_dwarf(info->elf);
    if (!info->dwarf || !attach_shared_file(info, file, search)) {
        dwarf_info_destroy(info);
        return NULL;
    }
    index_units(info);
    return info;
}

void dwarf_info_destroy(struct dwarf_info *info)
{
    if (!info)
        return;
    MAP_EACH (struct dwarf_unit, unit, &info->units)
        dwarf_unit_destroy(unit);
    map_deinit(&info->units);
    map_deinit(&info->functions);
    map_deinit(&info->paths);
    vector_deinit(&info->unit_dies);
    vector_deinit(&info->unit_ranges);
    arena_deinit(&info->arena);
    dwarf_end(info->dwarf);
    dwarf_end(info->shared_dwarf);
    elf_end(info->elf);
    elf_end(info->shared_elf);
    binary_destroy(info->shared_file);
    free(info);
}

static struct dwarf_unit *unit_of(struct dwarf_info *info, Dwarf_Die *die)
{
    struct dwarf_unit *unit = map_get_pointer(&info->units, (uintptr_t)die->cu);
    Dwarf_Die unit_die;
    if (!unit && dwarf_diecu(die, &unit_die, NULL, NULL)) {
        unit = dwarf_unit_create(&unit_die, info->binary);
        map_put_pointer(&info->units, (uintptr_t)die->cu, unit);
    }
    return unit;
}

static const char *keep_text(struct dwarf_info *info, const char *text)
{
    return arena_copy(&info->arena, text, strlen(text));
}

static const char *text_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static u32 number_attribute(Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    return dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) ? 0 : (u32)number;
}

static const char *full_path(struct dwarf_info *info, Dwarf_Die *unit_die, const char *file)
{
    if (!file || *file == '/')
        return file;
    const char *path = map_get_pointer(&info->paths, (uintptr_t)file);
    if (path)
        return path;
    const char *folder = text_attribute(unit_die, DW_AT_comp_dir);
    SCOPED_FREE char *joined = folder && *folder == '/' ? format_text("%s/%s", folder, file) : copy_text(file);
    path = keep_text(info, joined);
    map_put_pointer(&info->paths, (uintptr_t)file, path);
    return path;
}

/* The file that an attribute gives by its number in the line table of the attribute's own unit. */
static const char *file_attribute(struct dwarf_info *info, Dwarf_Die *die, unsigned name)
{
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    Dwarf_Die unit_die;
    Dwarf_Half version;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr_integrate(die, name, &attribute), &number) ||
        !dwarf_cu_die(attribute.cu, &unit_die, &version, NULL, NULL, NULL, NULL, NULL) || (version < 5 && !number) ||
        dwarf_getsrcfiles(&unit_die, &files, NULL))
        return NULL;
    return full_path(info, &unit_die, dwarf_filesrc(files, number, NULL, NULL));
}

static bool follow(Dwarf_Die *die, unsigned reference)
{
    Dwarf_Attribute attribute;
    Dwarf_Die target;
    if (!dwarf_formref_die(dwarf_attr(die, reference, &attribute), &target))
        return false;
    *die = target;
    return true;
}

static char *demangled_linkage_name(Dwarf_Die *die)
{
    const char *name = text_attribute(die, DW_AT_linkage_name) ?: text_attribute(die, DW_AT_MIPS_linkage_name);
    return name && is_mangled(name) ? readable_name(name) : NULL;
}

static char *scope_name(Dwarf_Die *scope, bool holds_call_operator, u32 line)
{
    const char *name = text_attribute(scope, DW_AT_name);
    if (name)
        return copy_text(name);
    if (dwarf_tag(scope) == DW_TAG_namespace)
        return copy_text("(anonymous namespace)");
    return holds_call_operator ? format_text("{lambda:%" PRIu32 "}", line) : copy_text("{unnamed type}");
}

/* gcc gives lambdas and static C++ functions no linkage name, so their namespaces and classes are put back here. */
static char *qualified_name(struct dwarf_info *info, Dwarf_Die die, const char *own_name)
{
    char *name = copy_text(own_name);
    for (int depth = 0; depth < MOST_QUALIFIERS; depth++) {
        for (int i = 0; i < MOST_ORIGINS && (follow(&die, DW_AT_abstract_origin) || follow(&die, DW_AT_specification));
             i++) {
        }
        const struct dwarf_unit *unit = unit_of(info, &die);
        u32 scope = unit ? dwarf_unit_enclosing_scope(unit, &die) : 0;
        if (!scope)
            break;
        u32 line = number_attribute(&die, DW_AT_decl_line);
        die = unit->scopes.items[scope].die;
        SCOPED_FREE char *complete = dwarf_tag(&die) == DW_TAG_subprogram ? demangled_linkage_name(&die) : NULL;
        SCOPED_FREE char *part =
            scope_name(&die, text_starts_with(name, "operator()"), number_attribute(&die, DW_AT_decl_line) ?: line);
        SCOPED_FREE char *inner = name;
        name = format_text("%s::%s", complete ?: part, inner);
        if (complete)
            break;
    }
    return name;
}

/* Only the symbols of exported functions tell the module. */
static char *haskell_module(struct dwarf_unit *unit)
{
    for (size_t i = 1; i < unit->scopes.count; i++) {
        const char *symbol = text_attribute(&unit->scopes.items[i].die, DW_AT_MIPS_linkage_name)
                                 ?: text_attribute(&unit->scopes.items[i].die, DW_AT_linkage_name);
        SCOPED_FREE char *name = symbol && !text_starts_with(symbol, "ZC") ? haskell_symbol_name(symbol) : NULL;
        size_t length = 0;
        while (name && isupper((u8)name[length]) && strchr(name + length, '.'))
            length += strcspn(name + length, ".") + 1;
        if (length)
            return copy_text_part(name, length - 1);
    }
    const char *file = path_base_name(text_attribute(&unit->die, DW_AT_name) ?: "");
    return copy_text_part(file, strcspn(file, "."));
}

static struct source_function haskell_function(struct dwarf_info *info, struct dwarf_unit *unit, Dwarf_Die *die)
{
    const char *own_name = text_attribute(die, DW_AT_name) ?: "",
               *symbol = text_attribute(die, DW_AT_MIPS_linkage_name) ?: text_attribute(die, DW_AT_linkage_name);
    const char *file = full_path(info, &unit->die, text_attribute(&unit->die, DW_AT_name));
    SCOPED_FREE char *module = haskell_module(unit);
    SCOPED_FREE char *name = !haskell_is_label(own_name) ? format_text("%s.%s", module, own_name)
                             : symbol                    ? haskell_symbol_name(symbol)
                                                         : NULL;
    Dwarf_Addr start = 0;
    int line = 0;
    if (!name && !dwarf_lowpc(die, &start))
        dwarf_lineno(dwarf_getsrc_die(&unit->die, start), &line);
    name = name ?: format_text("%s.{line %d}", module, line);
    return (struct source_function){keep_text(info, name), file, .is_haskell = true};
}

static const struct source_function *function_of(struct dwarf_info *info, Dwarf_Die die)
{
    for (int i = 0; i < MOST_ORIGINS && follow(&die, DW_AT_abstract_origin); i++) {
    }
    struct source_function *function = map_get_pointer(&info->functions, (uintptr_t)die.addr);
    if (function)
        return function;
    struct dwarf_unit *unit = unit_of(info, &die);
    if (unit && unit->is_haskell) {
        struct source_function found = haskell_function(info, unit, &die);
        map_put_pointer(&info->functions, (uintptr_t)die.addr,
                        function = arena_copy(&info->arena, &found, sizeof found));
        return function;
    }
    const char *own_name = text_attribute(&die, DW_AT_name);
    SCOPED_FREE char *name = demangled_linkage_name(&die) ?: own_name ? qualified_name(info, die, own_name) : NULL;
    function = arena_allocate(&info->arena, sizeof *function);
    *function =
        (struct source_function){name ? keep_text(info, name) : NULL, file_attribute(info, &die, DW_AT_decl_file),
                                 number_attribute(&die, DW_AT_decl_line)};
    map_put_pointer(&info->functions, (uintptr_t)die.addr, function);
    return function;
}

static struct source_frame line_at(struct dwarf_info *info, Dwarf_Die *unit_die, u64 address)
{
    Dwarf_Line *row = dwarf_getsrc_die(unit_die, address);
    int line = 0;
    if (!row || dwarf_lineno(row, &line) || line <= 0)
        return (struct source_frame){0};
    return (struct source_frame){.file = full_path(info, unit_die, dwarf_linesrc(row, NULL, NULL)), .line = (u32)line};
}

void dwarf_info_find(struct dwarf_info *info, u64 address, source_frame_vector *frames)
{
    const struct range *unit_range = vector_find_range(&info->unit_ranges, address);
    if (!unit_range)
        return;
    Dwarf_Die *unit_die = &info->unit_dies.items[unit_range->value], split_die = {0};
    struct source_frame frame = line_at(info, unit_die, address);

    /* With -gsplit-dwarf the functions are in a .dwo file, which libdw finds. */
    u8 type = 0;
    dwarf_cu_info(unit_die->cu, NULL, &type, NULL, info->may_open_split_files ? &split_die : NULL, NULL, NULL, NULL);
    const struct dwarf_unit *unit = unit_of(info, type == DW_UT_skeleton && split_die.cu ? &split_die : unit_die);
    const struct range *code = unit ? vector_find_range(&unit->code, address) : NULL;
    for (u32 scope = code ? code->value : 0; scope; scope = unit->scopes.items[scope].parent) {
        Dwarf_Die die = unit->scopes.items[scope].die;
        frame.function = function_of(info, die);
        if (dwarf_tag(&die) != DW_TAG_inlined_subroutine)
            break;
        vector_push(frames, frame);
        frame = (struct source_frame){NULL, file_attribute(info, &die, DW_AT_call_file),
                                      number_attribute(&die, DW_AT_call_line)};
    }
    vector_push(frames, frame);
}
