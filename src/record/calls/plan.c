#include "record/calls/plan.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "arch/arch.h"
#include "base/os.h"
#include "binary/traits.h"
#include "record/calls/methods.h"
#include "record/calls/rewrite.h"
#include "wire/calls.h"

enum { PAGE = 4096 };
/* Its trampolines must be within 2 GB of all of it. */
static const u64 LARGEST_OBJECT = 1024 * MIB;

static u64 whole_pages(u64 size)
{
    return (size + PAGE - 1) & ~(u64)(PAGE - 1);
}

const char *obstacle_to_counting(const struct binary *binary)
{
    if (binary->machine != ARCH_ELF_MACHINE)
        return "is not a 64-bit x86 program";
    if (binary_is_go(binary))
        return "is Go code, whose stacks have no room for the counting";
    if (binary_is_haskell(binary))
        return "is Haskell code, which does not make its calls the way C does";
    if (binary_is_ocaml(binary))
        return "is OCaml code, whose stacks have no room for the counting";
    return binary_sanitizer(binary) ? "is built with a sanitizer, which patches code and lays out memory itself" : NULL;
}

static bool describe_segments(const struct binary *binary, struct calls_footer *footer)
{
    size_t count = 0;
    footer->low = UINT64_MAX;
    VECTOR_EACH (segment, &binary->segments) {
        u64 start = segment->p_vaddr & ~(u64)(PAGE - 1), end = whole_pages(segment->p_vaddr + segment->p_memsz);
        footer->low = MIN(footer->low, start);
        footer->high = MAX(footer->high, end);
        if (!(segment->p_flags & PF_X))
            continue;
        if (count == CALLS_MOST_SEGMENTS)
            return false;
        footer->segments[count++] = (struct calls_segment){start, end,
                                                           PROT_EXEC | (segment->p_flags & PF_R ? PROT_READ : 0) |
                                                               (segment->p_flags & PF_W ? PROT_WRITE : 0)};
    }
    return footer->high - footer->low <= LARGEST_OBJECT;
}

/* Consumes the trampolines' code. */
static bool write_for_target(struct call_plan *plan, struct rewrite *rewrite, struct calls_footer footer)
{
    struct buffer *file = &rewrite->trampolines.code;
    footer.trampolines_size = whole_pages(file->size);
    footer.patch_count = rewrite->patches.count;
    footer.fixup_count = rewrite->trampolines.fixups.count;
    while (file->size < footer.trampolines_size)
        buffer_add_char(file, 0);
    VECTOR_EACH (patch, &rewrite->patches) {
        struct calls_patch sent = {patch->address, .size = patch->size, .field = patch->field};
        memcpy(sent.bytes, patch->bytes, sizeof sent.bytes);
        buffer_add(file, &sent, sizeof sent);
    }
    VECTOR_EACH (fixup, &rewrite->trampolines.fixups)
        buffer_add_u32(file, *fixup);
    if (file->size % sizeof(u64))
        buffer_add_u32(file, 0);
    buffer_add(file, &footer, sizeof footer);
    /* Sealed, because processes of several users may share it. */
    plan->descriptor = memfd_create(TRAMPOLINES_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (plan->descriptor >= 0 && (write_fully(plan->descriptor, file->bytes, file->size) ||
                                  fcntl(plan->descriptor, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW)))
        close_descriptor(&plan->descriptor);
    return plan->descriptor >= 0;
}

static const char *make_patches(struct call_plan *plan, struct image_catalog *catalog)
{
    const struct binary *binary = plan->image->binary;
    struct calls_footer footer = {0};
    const char *obstacle = obstacle_to_counting(binary);
    if (obstacle)
        return obstacle;
    if (plan->linkage.relocates_code)
        return "has code that the loader changes (text relocations)";
    if (!describe_segments(binary, &footer))
        return "is too large, or has too many code segments";
    SCOPED(survey_deinit) struct survey survey;
    survey_init(&survey, binary, &plan->linkage);
    choose_methods(&survey);
    SCOPED(rewrite_deinit) struct rewrite rewrite;
    rewrite_init(&rewrite, &survey, plan);
    arch_emit_detours(&rewrite.trampolines);
    if (!binary_is_intact(binary))
        return "was changed while it was being read";
    if (!write_for_target(plan, &rewrite, footer))
        return "could not be patched, because spent ran out of memory or descriptors";
    VECTOR_EACH (unit, &survey.units)
        if (unit->kind == UNIT_FUNCTION)
            vector_push(&plan->functions, (struct planned_function){unit->start, unit->end, unit->unseen_jump,
                                                                    unit->returns, unit->method});
    plan->map.original = plan->image;
    plan->map.spans = rewrite.trampolines.spans;
    rewrite.trampolines.spans = (span_vector){0};
    image_catalog_add_trampolines(catalog, plan->descriptor, &plan->map);
    return NULL;
}

struct call_plan *call_plan_create(struct image_catalog *catalog, struct image *image, bool is_chosen)
{
    struct call_plan *plan = NEW(struct call_plan);
    *plan = (struct call_plan){image, is_chosen, .descriptor = -1};
    if (image && image->binary)
        linkage_read(&plan->linkage, image->binary);
    if (image && is_chosen)
        plan->obstacle = image->binary ? make_patches(plan, catalog) : "could not be read";
    return plan;
}

void call_plan_destroy(struct call_plan *plan)
{
    close_descriptor(&plan->descriptor);
    linkage_deinit(&plan->linkage);
    vector_deinit(&plan->probes);
    vector_deinit(&plan->functions);
    vector_deinit(&plan->map.spans);
    map_deinit(&plan->map.hops);
    free(plan);
}

const struct probe *call_plan_find_probe(const struct call_plan *plan, u64 wanted)
{
    size_t before = vector_count_up_to(&plan->probes, offset, wanted);
    return before && plan->probes.items[before - 1].offset == wanted ? &plan->probes.items[before - 1] : NULL;
}
