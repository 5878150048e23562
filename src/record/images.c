#include "record/images.h"

#include <limits.h>
#include <unistd.h>

#include "base/files.h"
#include "base/os.h"
#include "base/text.h"
#include "wire/calls.h"

#define DELETED_SUFFIX " (deleted)"

static u64 path_key(const char *path)
{
    return hash_bytes(path, strlen(path));
}

static struct image *add_image(struct image_catalog *catalog, enum module_kind kind, const char *path,
                               struct binary *binary)
{
    struct image *image = NEW(struct image);
    *image = (struct image){kind, copy_text(path), .binary = binary,
                            .same_path = map_get_pointer(&catalog->by_path, path_key(path))};
    if (binary)
        image->build_id = binary->build_id;
    image->is_call_counter = text_equals(path_base_name(path), CALLS_LIBRARY);
    map_put_pointer(&catalog->by_path, path_key(path), image);
    return image;
}

void image_catalog_init(struct image_catalog *catalog)
{
    *catalog = (struct image_catalog){.lock = PTHREAD_MUTEX_INITIALIZER};
    jit_registry_init(&catalog->generated);
    catalog->kernel = add_image(catalog, MODULE_KERNEL, "[kernel]", NULL);
    catalog->vdso = add_image(catalog, MODULE_VDSO, "[vdso]", binary_open_vdso());
    catalog->anonymous = add_image(catalog, MODULE_ANONYMOUS, "[generated code]", NULL);
}

void image_catalog_deinit(struct image_catalog *catalog)
{
    MAP_EACH (struct image, image, &catalog->by_path) {
        while (image) {
            SCOPED_FREE struct image *done = image;
            image = done->same_path;
            binary_destroy(done->binary);
            map_deinit(&done->locations);
            free(done->path);
        }
    }
    map_deinit(&catalog->by_path);
    jit_registry_deinit(&catalog->generated);
}

static bool is_later(struct timespec time, u64 unix_time)
{
    return timespec_ns(time) > unix_time;
}

/* A rebuilt file often gets the inode of the one that it replaces, so its times count too. An overlay file system
 * may put its own bits above the inode number. */
static bool has_mapped_inode(const struct stat *status, const struct mapped_code *code)
{
    return (u32)status->st_ino == (u32)code->inode &&
           !(is_later(status->st_mtim, code->unix_time) && is_later(status->st_ctim, code->unix_time));
}

static bool has_mapped_build_id(const struct build_id *id, const struct mapped_code *code)
{
    return build_id_equals(id, &code->build_id);
}

struct search {
    const struct mapped_code *code;
    const char *path;
    bool wants_data; /* and no ELF file */
    bool is_not_elf; /* the file was found, and holds generated code */
    int data;
    struct binary *binary;
};

/* Takes over the descriptor, which may be -1. */
static bool try_file(struct search *search, int candidate)
{
    const struct mapped_code *code = search->code;
    SCOPED_DESCRIPTOR int descriptor = candidate;
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status))
        return false;
    if (search->wants_data) {
        search->data = (u32)status.st_ino == (u32)code->inode ? take_descriptor(&descriptor) : -1;
        return search->data >= 0;
    }
    if (!code->build_id.size && !has_mapped_inode(&status, code))
        return false;
    SCOPED_FREE char *root = format_text("/proc/%d/root", code->pid);
    search->binary = binary_create(take_descriptor(&descriptor), search->path, root);
    search->is_not_elf |= !search->binary && !code->build_id.size;
    if (search->binary && code->build_id.size && !has_mapped_build_id(&search->binary->build_id, code))
        binary_destroy(TAKE(search->binary));
    return search->binary;
}

/* A program may run a file that has no name left, such as a memfd, from a descriptor that it keeps. */
static bool try_descriptors(struct search *search)
{
    SCOPED(vector_deinit) id_vector descriptors = {0};
    proc_list(search->code->pid, "fd", &descriptors);
    VECTOR_EACH (descriptor, &descriptors) {
        SCOPED_FREE char *link = format_text("/proc/%d/fd/%" PRIu32, search->code->pid, *descriptor);
        char target[PATH_MAX] = "";
        if (readlink(link, target, sizeof target - 1) > 0 && text_starts_with(target, search->path) &&
            try_file(search, open_regular_file(link)))
            return true;
    }
    return false;
}

static bool open_mapped_file(struct search *search)
{
    const struct mapped_code *code = search->code;
    SCOPED_FREE char *root = format_text("/proc/%d/root", code->pid), *program = format_text("/proc/%d/exe", code->pid),
                     *mapping =
                         format_text("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, code->pid, code->start, code->end);
    return try_file(search, open_without_links(root, search->path)) ||
           try_file(search, open_without_links("/", search->path)) || try_file(search, open_regular_file(mapping)) ||
           try_file(search, open_regular_file(program)) || try_descriptors(search);
}

static char *path_when_mapped(const struct mapped_code *code)
{
    return copy_text_part(code->path, strlen(code->path) -
                                          (text_ends_with(code->path, DELETED_SUFFIX) ? strlen(DELETED_SUFFIX) : 0));
}

int open_mapped_data(const struct mapped_code *code)
{
    SCOPED_FREE char *path = path_when_mapped(code);
    struct search search = {code, path, .wants_data = true};
    return open_mapped_file(&search) ? search.data : -1;
}

static bool is_same_file(const struct image *image, const struct mapped_code *code)
{
    if (image->binary && !binary_is_intact(image->binary))
        return false;
    /* Holding a file open keeps its inode number from being reused. */
    return code->build_id.size ? has_mapped_build_id(&image->build_id, code) : (u32)image->inode == (u32)code->inode;
}

static struct image *find_file(struct image_catalog *catalog, const struct mapped_code *code, const char *path)
{
    struct image *unreadable = NULL;
    for (struct image *image = map_get_pointer(&catalog->by_path, path_key(path)); image; image = image->same_path) {
        if (!text_equals(image->path, path) || !is_same_file(image, code))
            continue;
        if (image->binary || image->patches)
            return image;
        unreadable = image;
    }
    struct search search = {.code = code, .path = path};
    struct binary *binary = open_mapped_file(&search) ? search.binary : NULL;
    if (!binary && (search.is_not_elf || (!code->build_id.size && text_starts_with(path, "/memfd:"))))
        return catalog->anonymous;
    if (!binary && unreadable)
        return unreadable;
    struct image *image = add_image(catalog, MODULE_FILE, path, binary);
    image->inode = binary ? binary->status.st_ino : code->inode;
    if (!binary)
        image->build_id = code->build_id;
    return image;
}

static bool is_anonymous(const char *path)
{
    return *path != '/' || text_starts_with(path, "//anon") || text_starts_with(path, "/dev/zero") ||
           text_starts_with(path, "/anon_hugepage") || text_starts_with(path, "/SYSV");
}

struct image *image_catalog_find(struct image_catalog *catalog, const struct mapped_code *code)
{
    /* A 32-bit process has a vDSO that is not ours. */
    if (text_equals(code->path, "[vdso]") && code->start > UINT32_MAX)
        return catalog->vdso;
    if (is_jitdump_path(code->path))
        jit_registry_offer_dump(&catalog->generated, code);
    if (is_anonymous(code->path) || is_jitdump_path(code->path))
        return catalog->anonymous;
    SCOPED_FREE char *path = path_when_mapped(code);
    SCOPED_LOCK(&catalog->lock);
    return find_file(catalog, code, path);
}

void image_catalog_add_trampolines(struct image_catalog *catalog, int descriptor, const struct patch_map *map)
{
    struct stat status = {0};
    fstat(descriptor, &status);
    SCOPED_LOCK(&catalog->lock);
    struct image *image = add_image(catalog, MODULE_FILE, "/memfd:" TRAMPOLINES_NAME, NULL);
    image->inode = status.st_ino;
    image->patches = map;
    map->original->patches = map;
}
