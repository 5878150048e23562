#include "format/perf/code.h"

#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>

#include "base/files.h"
#include "base/os.h"
#include "base/text.h"

enum { KALLSYMS_START_SIZE = 128 * 1024 };

struct perf_object {
    struct perf_file_identity identity;
    const char *anchor;
    u64 anchor_address, shift; /* from the kernel's addresses then to those now */
    u32 module;                /* 0 until it is opened */
    struct binary *binary;
    struct module_names *names;
    struct rule_table *rules;
    struct map locations, found_rules; /* by offset */
    bool is_loading;                   /* `names` belongs to `loader`, and the locations wait for it */
    pthread_t loader;
    id_vector waiting;
};

struct perf_object *perf_code_object(struct perf_code *code, const struct perf_file_identity *identity)
{
    u64 key = hash_bytes(identity->path, strlen(identity->path)) ^ hash_bytes(identity->id.bytes, identity->id.size) ^
              hash_number(identity->inode) ^ identity->generation;
    struct perf_object *object = map_get_pointer(&code->objects, key);
    if (!object) {
        object = NEW(struct perf_object);
        object->identity = *identity;
        map_put_pointer(&code->objects, key, object);
    }
    return object;
}

void perf_object_set_anchor(struct perf_object *kernel, const char *symbol, u64 address)
{
    kernel->anchor = symbol;
    kernel->anchor_address = address;
}

/* Older files pad a short id with zeros. */
static bool ids_match(const struct build_id *recorded, const struct build_id *local)
{
    struct build_id padded = {.size = recorded->size};
    memcpy(padded.bytes, local->bytes, local->size);
    return local->size && local->size <= recorded->size && build_id_equals(recorded, &padded);
}

static struct binary *if_id_matches(struct binary *binary, const struct build_id *id)
{
    if (binary && !ids_match(id, &binary->build_id))
        binary_destroy(TAKE(binary));
    return binary;
}

static struct binary *open_by_build_id(const struct perf_file_identity *identity)
{
    bool is_vdso = text_equals(identity->path, "[vdso]");
    struct binary *binary = if_id_matches(is_vdso ? binary_open_vdso() : binary_open(identity->path), &identity->id);
    SCOPED_FREE char *id = build_id_text(&identity->id);
    SCOPED_FREE char *cache = getenv("PERF_BUILDID_DIR") ? copy_text(getenv("PERF_BUILDID_DIR"))
                                                         : format_text("%s/.debug", getenv("HOME") ?: "");
    const char *const endings[] = {is_vdso ? "/vdso" : "/elf", ""};
    for (size_t i = 0; !binary && i < COUNT_OF(endings); i++) {
        SCOPED_FREE char *path = format_text("%s/.build-id/%.2s/%s%s", cache, id, id + 2, endings[i]);
        binary = if_id_matches(binary_open(path), &identity->id);
    }
    return binary;
}

/* perf lists no build ids in a pipe, and none for files that only callers lie in. */
static struct binary *open_by_inode(struct perf_code *code, const struct perf_file_identity *identity)
{
    struct utsname machine;
    if (!identity->inode || uname(&machine) || !text_equals(machine.nodename, code->file->host ?: ""))
        return NULL;
    struct binary *binary = binary_open(identity->path);
    long generation = 0;
    if (binary && (binary->status.st_ino != identity->inode || timespec_ns(binary->status.st_ctim) > code->ended ||
                   (identity->generation && !ioctl(binary->descriptor, FS_IOC_GETVERSION, &generation) &&
                    (u32)generation != (u32)identity->generation)))
        binary_destroy(TAKE(binary));
    code->matched_by_inode |= binary != NULL;
    return binary;
}

static bool is_running_kernel(struct perf_object *kernel)
{
    const struct build_id *id = &kernel->identity.id;
    SCOPED_BUFFER(text);
    if (!id->size || !kernel->anchor || read_file("/sys/kernel/notes", &text) ||
        !memmem(buffer_text(&text), text.size, id->bytes, id->size))
        return false;
    /* It lies elsewhere after each boot. */
    SCOPED_DESCRIPTOR int symbols = open_regular_file("/proc/kallsyms");
    text.size = 0;
    read_part(symbols, 0, KALLSYMS_START_SIZE, &text);
    SCOPED_FREE char *wanted = format_text(" %s\n", kernel->anchor);
    const char *line = strstr(buffer_text(&text), wanted);
    while (line && line > text.bytes && line[-1] != '\n')
        line--;
    u64 address = line ? strtoull(line, NULL, 16) : 0;
    kernel->shift = address - kernel->anchor_address;
    return address && kernel->anchor_address;
}

static void *load_kernel_names(void *argument)
{
    struct perf_object *kernel = argument;
    kernel->names = module_names_create_for_kernel(kernel->module);
    return NULL;
}

/* The kernel takes as long to list its symbols as all the rest of a small file takes to read. */
static void start_loading_kernel_names(struct perf_object *kernel)
{
    struct error *error = thread_start("spent-kernel", load_kernel_names, kernel, &kernel->loader);
    kernel->is_loading = !error;
    if (error)
        load_kernel_names(kernel);
    error_destroy(error);
}

static void open_object(struct perf_code *code, struct perf_object *object)
{
    struct perf_file_identity *identity = &object->identity;
    VECTOR_EACH (listed, &code->file->files)
        if (!identity->id.size && text_equals(listed->path, identity->path))
            identity->id = listed->id;
    enum module_kind kind =
        identity->is_kernel                     ? MODULE_KERNEL
        : text_equals(identity->path, "[vdso]") ? MODULE_VDSO
        : *identity->path != '/' ||
                text_starts_with_any(identity->path, (const char *[]){"//anon", "/dev/zero", "/anon_hugepage", NULL})
            ? MODULE_ANONYMOUS
            : MODULE_FILE;
    if (kind == MODULE_FILE || kind == MODULE_VDSO)
        object->binary = identity->id.size ? open_by_build_id(identity) : open_by_inode(code, identity);
    SCOPED_FREE char *id = build_id_text(object->binary ? &object->binary->build_id : &identity->id);
    struct builder *builder = code->builder;
    object->module = builder_append(
        builder, TABLE_MODULES,
        &(struct module){builder_text(builder, kind == MODULE_ANONYMOUS ? "[generated code]" : identity->path),
                         builder_text(builder, id), kind});
    if (object->binary)
        object->names = module_names_create(object->module, object->binary, &(struct debug_search){0});
    else if (identity->is_kernel && is_running_kernel(object))
        start_loading_kernel_names(object);
    if (!object->is_loading && kind != MODULE_ANONYMOUS)
        builder->profile->modules.items[object->module].flags =
            object->names ? module_names_flags(object->names) : MODULE_UNREADABLE;
}

static u64 address_of(struct perf_code *code, struct perf_object *object, u64 offset)
{
    if (!object->module)
        open_object(code, object);
    if (object->binary)
        binary_address_of_offset(object->binary, offset, &offset);
    return offset;
}

static u32 frame_at(struct perf_code *code, struct perf_object *object, u64 address)
{
    /* Where functions begin is unknown, and a row for each address would say nothing. */
    if (!object->names)
        return builder_intern(code->builder, TABLE_FRAMES,
                              &(struct frame){builder_nameless_function(code->builder, object->module, 0, true)});
    module_names_look_up(object->names, address + object->shift);
    return module_names_store(object->names, code->builder);
}

u32 perf_code_location(struct perf_code *code, struct perf_object *object, u64 offset)
{
    u32 id = (u32)map_get(&object->locations, offset);
    if (id)
        return id;
    struct location location = {address_of(code, object, offset)};
    location.module = object->module;
    if (!object->is_loading)
        location.frame = frame_at(code, object, location.address);
    id = builder_append(code->builder, TABLE_LOCATIONS, &location);
    if (object->is_loading)
        vector_push(&object->waiting, id);
    map_put(&object->locations, offset, id);
    return id;
}

const struct unwind_rule *perf_code_rule(struct perf_code *code, struct perf_object *object, u64 offset, bool in_call)
{
    const void *found = map_get_pointer(&object->found_rules, offset << 1 | in_call);
    if (!found) {
        u64 address = address_of(code, object, offset);
        if (object->binary && !object->rules)
            object->rules = rule_table_create(object->binary);
        found = (object->rules ? rule_table_find(object->rules, address, in_call) : NULL) ?: (const void *)object;
        map_put_pointer(&object->found_rules, offset << 1 | in_call, found);
    }
    return found == object ? NULL : found;
}

void perf_code_finish(struct perf_code *code)
{
    struct profile *profile = code->builder->profile;
    MAP_EACH (struct perf_object, object, &code->objects) {
        if (!object->is_loading)
            continue;
        pthread_join(object->loader, NULL);
        object->is_loading = false;
        profile->modules.items[object->module].flags = module_names_flags(object->names);
        VECTOR_EACH (id, &object->waiting) {
            u32 frame = frame_at(code, object, profile->locations.items[*id].address);
            profile->locations.items[*id].frame = frame;
        }
    }
}

void perf_code_deinit(struct perf_code *code)
{
    MAP_EACH (struct perf_object, object, &code->objects) {
        module_names_destroy(object->names);
        rule_table_destroy(object->rules);
        binary_destroy(object->binary);
        map_deinit(&object->locations);
        map_deinit(&object->found_rules);
        vector_deinit(&object->waiting);
        free(object);
    }
    map_deinit(&code->objects);
}
