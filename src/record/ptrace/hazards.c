#include "record/ptrace/hazards.h"

#include "base/text.h"

static bool mentions(struct cursor names, const char *name, size_t size)
{
    return names.left && memmem(names.at, names.left, name, size);
}

/* A program names its runtime before that is loaded, and a static runtime leaves its own symbols. */
static enum sanitizer sanitizer_of_image(const struct image *image)
{
    static const char *const leak_checkers[] = {"__asan_init", "__lsan_init"}, *const others[] = {"__tsan_init",
                                                                                                  "__msan_init"};
    SCOPED_ELF Elf *elf = image->binary ? binary_open_elf(image->binary) : NULL;
    enum sanitizer found = SANITIZER_NONE;
    EACH_SECTION (section, elf) {
        /* Only a small program's full table is worth searching while its first sample waits. */
        if (section.header.sh_type != SHT_STRTAB ||
            (!(section.header.sh_flags & SHF_ALLOC) && section.header.sh_size > 4 * MIB))
            continue;
        struct cursor names = section_content(&section);
        for (size_t i = 0; i < COUNT_OF(leak_checkers); i++) {
            if (mentions(names, leak_checkers[i], strlen(leak_checkers[i]) + 1) ||
                mentions(names, "liblsan.so", strlen("liblsan.so")))
                return SANITIZER_LEAK_CHECK;
            if (mentions(names, others[i], strlen(others[i]) + 1))
                found = SANITIZER_HARMLESS;
        }
    }
    return found;
}

static bool leak_check_is_off(pid_t pid)
{
    SCOPED_BUFFER(environment);
    proc_read(pid, "environ", &environment);
    bool is_off = false;
    for (struct cursor rest = cursor_over(environment.bytes, environment.size); rest.left;) {
        const char *variable = cursor_text(&rest);
        if (!text_starts_with(variable, "ASAN_OPTIONS=") && !text_starts_with(variable, "LSAN_OPTIONS="))
            continue;
        if (strstr(variable, "detect_leaks=1") || strstr(variable, "detect_leaks=true"))
            return false;
        is_off |= strstr(variable, "detect_leaks=0") || strstr(variable, "detect_leaks=false");
    }
    return is_off;
}

enum sanitizer find_sanitizer(const struct address_space *space, pid_t pid, struct map *known)
{
    u64 worst = SANITIZER_NONE;
    VECTOR_EACH (region, &space->regions) {
        if (!map_get(known, (uintptr_t)region->image))
            map_put(known, (uintptr_t)region->image, sanitizer_of_image(region->image) + 1);
        worst = MAX(worst, map_get(known, (uintptr_t)region->image) - 1);
    }
    return worst == SANITIZER_LEAK_CHECK && leak_check_is_off(pid) ? SANITIZER_HARMLESS : (enum sanitizer)worst;
}

const char *why_untraceable(pid_t tid)
{
    if (proc_field(tid, "status", "TracerPid", 10))
        return "is under a debugger or another tracer";
    return proc_is_protected(tid) ? PROTECTED_PROCESS : "may not be traced";
}
