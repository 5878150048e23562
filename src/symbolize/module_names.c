#include "symbolize/module_names.h"

#include "base/os.h"
#include "base/text.h"
#include "binary/demangle.h"
#include "binary/dwarf_info.h"
#include "binary/go_table.h"
#include "binary/haskell.h"
#include "binary/kallsyms.h"
#include "binary/traits.h"

enum { USUAL_KALLSYMS_SIZE = 16 << 20 };

struct module_names {
    u32 module, flags;
    enum category category;
    struct symbol_table symbols;
    struct buffer kernel_symbols;
    struct binary *debug_file;
    struct dwarf_info *dwarf;
    struct go_table *go;
    const struct binary *haskell; /* the binary, if it has such code */
    struct map collector;         /* where the functions of its collector start, if it is stripped */
    /* Model ids, so that each name is demangled and hashed once. */
    struct map real_functions;    /* by start address */
    struct map inlined_functions; /* by struct source_function * */
    struct map files;             /* by pointer */
    /* The last lookup. */
    struct symbol symbol;
    source_frame_vector frames;
};

static bool has_dwarf(const struct binary *file)
{
    return file && (binary_has_section(file, ".debug_info") || binary_has_section(file, ".zdebug_info"));
}

static void read_tables(struct module_names *names, const struct binary *binary, const struct debug_search *search)
{
    const struct binary *dwarf_file = binary;
    if (!has_dwarf(binary))
        dwarf_file = names->debug_file = debug_file_find(binary, search);
    symbol_table_read(&names->symbols, binary, names->debug_file);
    names->go = go_table_create(binary);
    names->haskell = binary_is_haskell(binary) ? binary : NULL;
    if (names->haskell && !names->symbols.is_complete)
        haskell_find_collector(binary, &names->symbols.frames, &names->collector);
    if (has_dwarf(dwarf_file))
        names->dwarf = dwarf_info_create(binary, dwarf_file, search);
}

struct module_names *module_names_create(u32 module, const struct binary *binary, const struct debug_search *search)
{
    struct module_names *names = NEW(struct module_names);
    names->module = module;
    if (!binary)
        return names;
    read_tables(names, binary, search);
    if (!binary_is_intact(binary) || (names->debug_file && !binary_is_intact(names->debug_file))) {
        symbol_table_deinit(&names->symbols);
        dwarf_info_destroy(TAKE(names->dwarf));
        go_table_destroy(TAKE(names->go));
        names->flags = MODULE_UNREADABLE;
    } else if (names->symbols.is_complete) {
        names->flags = MODULE_HAS_SYMBOL_TABLE;
    }
    names->flags |= names->haskell ? MODULE_IS_HASKELL : 0;
    return names;
}

struct module_names *module_names_create_for_kernel(u32 module)
{
    struct module_names *names = module_names_create(module, NULL, NULL);
    names->category = CATEGORY_KERNEL;
    buffer_reserve(&names->kernel_symbols, USUAL_KALLSYMS_SIZE);
    if (read_file("/proc/kallsyms", &names->kernel_symbols) == 0)
        kallsyms_parse(buffer_text(&names->kernel_symbols), &names->symbols);
    names->flags = names->symbols.symbols.count ? MODULE_HAS_SYMBOL_TABLE : MODULE_UNREADABLE;
    return names;
}

void module_names_destroy(struct module_names *names)
{
    if (!names)
        return;
    dwarf_info_destroy(names->dwarf);
    go_table_destroy(names->go);
    symbol_table_deinit(&names->symbols);
    binary_destroy(names->debug_file);
    buffer_deinit(&names->kernel_symbols);
    map_deinit(&names->real_functions);
    map_deinit(&names->inlined_functions);
    map_deinit(&names->files);
    map_deinit(&names->collector);
    vector_deinit(&names->frames);
    free(names);
}

u32 module_names_flags(const struct module_names *names)
{
    return names->flags;
}

void module_names_look_up(struct module_names *names, u64 address)
{
    names->symbol = symbol_table_find(&names->symbols, address);
    names->frames.count = 0;
    /* All of a stripped Haskell program is one gap, which would say nothing. */
    if (names->haskell && !names->symbols.is_complete && !names->symbol.name &&
        !vector_find_range(&names->symbols.frames, address))
        names->symbol.start = haskell_entry_before(names->haskell, names->symbol.start, address) ?: names->symbol.start;

    struct go_function function;
    if (names->go && go_table_find(names->go, address, &function)) {
        names->symbol = (struct symbol){function.start, function.end, function.name};
        go_table_frames(names->go, &function, address, &names->frames);
    } else if (names->dwarf) {
        dwarf_info_find(names->dwarf, address, &names->frames);
    }
    if (!names->frames.count)
        vector_push(&names->frames, (struct source_frame){0});
}

static u32 file_id(struct module_names *names, struct builder *builder, const char *file)
{
    u32 id = (u32)map_get(&names->files, (uintptr_t)file);
    if (!id && (id = builder_text(builder, file)))
        map_put(&names->files, (uintptr_t)file, id);
    return id;
}

static u32 store_function(struct module_names *names, struct builder *builder, const char *name, u64 address,
                          const struct source_function *source)
{
    struct function function = {
        .address = address,
        .name = builder_text(builder, name),
        .module = names->module,
        .file = source ? file_id(names, builder, source->file) : 0,
        .line = source ? source->line : 0,
        .category = names->category,
    };
    return builder_intern(builder, TABLE_FUNCTIONS, &function);
}

/* The symbol's name comes first: it tells apart the copies, such as f.cold, that DWARF calls by one name. */
static u32 real_function(struct module_names *names, struct builder *builder, const struct source_function *source)
{
    const struct symbol *symbol = &names->symbol;
    if (source && source->name && (!symbol->name || source->is_haskell))
        return store_function(names, builder, source->name, 0, source);
    u32 id = (u32)map_get(&names->real_functions, symbol->start);
    if (id)
        return id;
    SCOPED_FREE char *name = !symbol->name ? NULL : (names->haskell ? haskell_symbol_name(symbol->name) : NULL) ?: readable_name(symbol->name);
    bool is_gap = !name && !vector_find_range(&names->symbols.frames, symbol->start);
    id = name ? store_function(names, builder, name, symbol->start, source)
              : builder_nameless_function(builder, names->module, symbol->start, is_gap);
    if (!name && names->haskell) {
        struct function function = builder->profile->functions.items[id];
        function.category = is_gap                                      ? CATEGORY_NATIVE
                            : map_get(&names->collector, symbol->start) ? CATEGORY_GC
                                                                        : CATEGORY_RUNTIME;
        function.flags |= FUNCTION_KEEPS_CATEGORY;
        id = builder_intern(builder, TABLE_FUNCTIONS, &function);
    }
    map_put(&names->real_functions, symbol->start, id);
    return id;
}

static u32 inlined_function(struct module_names *names, struct builder *builder, const struct source_function *source)
{
    u32 id = (u32)map_get(&names->inlined_functions, (uintptr_t)source);
    if (!id) {
        id = store_function(names, builder, source->name ?: "[inlined]", 0, source);
        map_put(&names->inlined_functions, (uintptr_t)source, id);
    }
    return id;
}

u32 module_names_store(struct module_names *names, struct builder *builder)
{
    u32 caller = 0;
    for (size_t i = names->frames.count; i--;) {
        const struct source_frame *source = &names->frames.items[i];
        struct frame frame = {
            .function = caller ? inlined_function(names, builder, source->function)
                               : real_function(names, builder, source->function),
            .file = file_id(names, builder, source->file),
            .line = source->line,
            .caller = caller,
        };
        caller = builder_intern(builder, TABLE_FRAMES, &frame);
    }
    return caller;
}

bool module_names_has_name(const struct module_names *names, u64 address)
{
    return symbol_table_find(&names->symbols, address).name != NULL;
}

u32 module_names_store_function(struct module_names *names, u64 address, struct builder *builder)
{
    module_names_look_up(names, address);
    struct frame frame = {.function = real_function(names, builder, vector_last(&names->frames)->function)};
    return builder_intern(builder, TABLE_FRAMES, &frame);
}

struct range module_names_extent(const struct module_names *names, u64 address)
{
    struct go_function function;
    if (names->go && go_table_find(names->go, address, &function))
        return (struct range){function.start, function.end};
    struct symbol symbol = symbol_table_find(&names->symbols, address);
    return (struct range){symbol.start, symbol.end};
}

u32 module_names_store_callee(struct module_names *names, u64 address, struct builder *builder)
{
    if (names->go)
        return module_names_extent(names, address).start == address
                   ? module_names_store_function(names, address, builder)
                   : 0;
    struct symbol symbol = symbol_table_find(&names->symbols, address);
    if (symbol.start != address || !symbol.name)
        return 0;
    SCOPED_FREE char *name = (names->haskell ? haskell_symbol_name(symbol.name) : NULL) ?: readable_name(symbol.name);
    u32 function = (u32)map_get(&names->real_functions, address) ?: store_function(names, builder, name, address, NULL);
    return builder_intern(builder, TABLE_FRAMES, &(struct frame){function});
}
