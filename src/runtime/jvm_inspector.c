#include <string.h>

#include "base/memory.h"
#include "base/os.h"
#include "base/text.h"
#include "binary/traits.h"
#include "runtime/jvm.h"

enum field {
    METHOD_CONSTANTS,
    METHOD_POOL,
    METHOD_NAME,
    METHOD_SIGNATURE,
    POOL_CLASS,
    POOL_SOURCE,
    POOL_LENGTH,
    CLASS_NAME,
    CLASS_POOL,
    SYMBOL_LENGTH,
    SYMBOL_TEXT,
    POOL_SIZE,
    FIELD_COUNT
};
enum { MOST_ENTRIES = 8192, LONGEST_FIELD_NAME = 32 };

/* With no field it is the size of the type. */
static const struct {
    const char *type, *field;
} wanted[FIELD_COUNT] = {
    [METHOD_CONSTANTS] = {"Method", "_constMethod"},
    [METHOD_POOL] = {"ConstMethod", "_constants"},
    [METHOD_NAME] = {"ConstMethod", "_name_index"},
    [METHOD_SIGNATURE] = {"ConstMethod", "_signature_index"},
    [POOL_CLASS] = {"ConstantPool", "_pool_holder"},
    [POOL_SOURCE] = {"ConstantPool", "_source_file_name_index"},
    [POOL_LENGTH] = {"ConstantPool", "_length"},
    [CLASS_NAME] = {"Klass", "_name"},
    [CLASS_POOL] = {"InstanceKlass", "_constants"},
    [SYMBOL_LENGTH] = {"Symbol", "_length"},
    [SYMBOL_TEXT] = {"Symbol", "_body"},
    [POOL_SIZE] = {"ConstantPool", ""},
};

struct jvm_inspector {
    int memory;
    u64 offsets[FIELD_COUNT];
    u32 known; /* a bit for each */
};

static u64 number_at(const struct jvm_inspector *inspector, u64 address, size_t size)
{
    u64 number = 0;
    read_at(inspector->memory, address, &number, size);
    return number;
}

static u64 word_at(const struct jvm_inspector *inspector, u64 address)
{
    return number_at(inspector, address, sizeof(u64));
}

/* The symbols that describe a table: its address, its stride, and the places of the type, the number and the field. */
enum { TABLE, STRIDE, TYPE, NUMBER, FIELD, LAYOUT_COUNT };

static void read_table(struct jvm_inspector *inspector, const struct binary *libjvm, u64 bias,
                       const char *const *symbols)
{
    u64 layout[LAYOUT_COUNT];
    binary_find_symbols(libjvm, symbols, layout);
    for (size_t i = 0; symbols[i]; i++)
        layout[i] = layout[i] ? word_at(inspector, bias + layout[i]) : 0;
    for (u64 count = 0, entry = layout[TABLE]; count < MOST_ENTRIES; count++, entry += layout[STRIDE]) {
        char type[LONGEST_FIELD_NAME + 1] = "", field[LONGEST_FIELD_NAME + 1] = "";
        if (!read_at(inspector->memory, word_at(inspector, entry + layout[TYPE]), type, LONGEST_FIELD_NAME))
            return;
        for (size_t i = 0; i < FIELD_COUNT; i++) {
            if (!text_equals(type, wanted[i].type))
                continue;
            if (symbols[FIELD] && !*field)
                read_at(inspector->memory, word_at(inspector, entry + layout[FIELD]), field, LONGEST_FIELD_NAME);
            if (!text_equals(field, wanted[i].field))
                continue;
            inspector->offsets[i] = word_at(inspector, entry + layout[NUMBER]);
            inspector->known |= 1U << i;
        }
    }
}

struct jvm_inspector *jvm_inspector_create(const struct binary *libjvm, u64 bias, int memory)
{
    SCOPED_FREE struct jvm_inspector *inspector = NEW(struct jvm_inspector);
    inspector->memory = memory;
    read_table(inspector, libjvm, bias,
               (const char *[]){"gHotSpotVMStructs", "gHotSpotVMStructEntryArrayStride",
                                "gHotSpotVMStructEntryTypeNameOffset", "gHotSpotVMStructEntryOffsetOffset",
                                "gHotSpotVMStructEntryFieldNameOffset", NULL});
    read_table(inspector, libjvm, bias,
               (const char *[]){"gHotSpotVMTypes", "gHotSpotVMTypeEntryArrayStride",
                                "gHotSpotVMTypeEntryTypeNameOffset", "gHotSpotVMTypeEntrySizeOffset", NULL});
    return (inspector->known | 1U << POOL_SOURCE) == (1U << FIELD_COUNT) - 1 ? TAKE(inspector) : NULL;
}

static u64 pointer_in(const struct jvm_inspector *inspector, u64 object, enum field field)
{
    return object ? word_at(inspector, object + inspector->offsets[field]) : 0;
}

static char *symbol_text(const struct jvm_inspector *inspector, u64 symbol)
{
    struct buffer text = {0};
    if (symbol)
        read_part(inspector->memory, symbol + inspector->offsets[SYMBOL_TEXT],
                  number_at(inspector, symbol + inspector->offsets[SYMBOL_LENGTH], sizeof(u16)), &text);
    return buffer_take_text(&text);
}

/* The text in a class's pool whose number is in a field of `object`. */
static char *pool_text(const struct jvm_inspector *inspector, u64 pool, u64 object, enum field field)
{
    u64 index =
        inspector->known >> field & 1 ? number_at(inspector, object + inspector->offsets[field], sizeof(u16)) : 0;
    bool exists = index && index < number_at(inspector, pool + inspector->offsets[POOL_LENGTH], sizeof(u32));
    return symbol_text(inspector,
                       exists ? word_at(inspector, pool + inspector->offsets[POOL_SIZE] + index * sizeof(u64)) : 0);
}

bool jvm_inspect_method(const struct jvm_inspector *inspector, u64 method, struct code_description *description)
{
    u64 constants = pointer_in(inspector, method, METHOD_CONSTANTS),
        pool = pointer_in(inspector, constants, METHOD_POOL), holder = pointer_in(inspector, pool, POOL_CLASS);
    /* What is no method does not lead back like this. */
    if (!holder || pointer_in(inspector, holder, CLASS_POOL) != pool)
        return false;
    SCOPED_FREE char *class_name = symbol_text(inspector, pointer_in(inspector, holder, CLASS_NAME));
    SCOPED_FREE char *name = pool_text(inspector, pool, constants, METHOD_NAME);
    SCOPED_FREE char *signature = pool_text(inspector, pool, constants, METHOD_SIGNATURE);
    if (!*name || *signature != '(')
        return false;
    *description = (struct code_description){jvm_method_name(class_name, name, signature),
                                             pool_text(inspector, pool, pool, POOL_SOURCE), .tier = "interpreted",
                                             .category = CATEGORY_INTERPRETER, .is_guest = true};
    return true;
}
