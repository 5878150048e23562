#include "record/haskell_frames.h"

#include "base/memory.h"
#include "base/text.h"
#include "binary/traits.h"
#include "record/stack_walker.h"

enum { LONGEST_FUNCTION = 4096 };

struct known_code {
    bool is_haskell;
    struct map plumbing; /* the addresses of the runtime's own frames */
    struct map tables;   /* by address: index + 1 */
    VECTOR(struct haskell_info) infos;
    struct map own_frames; /* by a pc and a return address: 1 if they are in one function, 2 if not */
};

static void keep_if_plumbing(void *known, const char *name, u64 address)
{
    if (text_starts_with(name, "stg_"))
        map_put(&((struct known_code *)known)->plumbing, address, 1);
}

static struct known_code *code_of(struct haskell_frames *frames, struct image *image)
{
    struct known_code *known = map_get_pointer(&frames->images, (uintptr_t)image);
    if (known)
        return known;
    map_put_pointer(&frames->images, (uintptr_t)image, known = NEW(struct known_code));
    known->is_haskell = image->binary && binary_is_haskell(image->binary);
    if (known->is_haskell)
        binary_each_symbol(image->binary, keep_if_plumbing, known);
    return known;
}

bool haskell_frames_apply(struct haskell_frames *frames, struct image *image)
{
    return code_of(frames, image)->is_haskell;
}

struct finder {
    struct haskell_code code;
    struct haskell_frames *frames;
    const struct address_space *space;
    bool met_unmapped;
};

static bool find_table(struct haskell_code *code, u64 address, struct haskell_info *info, bool *is_plumbing)
{
    struct finder *finder = (struct finder *)code;
    const struct region *region = address % sizeof(u64) ? NULL : vector_find_range(&finder->space->regions, address);
    struct known_code *known = region ? code_of(finder->frames, region->image) : NULL;
    finder->met_unmapped |= !region;
    if (!known || !known->is_haskell)
        return false;
    address = region_image_address(region, address);
    if (!map_get(&known->tables, address)) {
        binary_read(region->image->binary, address - sizeof *info, info, sizeof *info);
        vector_push(&known->infos, *info);
        map_put(&known->tables, address, known->infos.count);
    }
    *info = known->infos.items[map_get(&known->tables, address) - 1];
    *is_plumbing = map_get(&known->plumbing, address);
    return true;
}

/* A function's own frame is on top while it prepares a call and after one has returned. That is no caller. */
static bool is_own_frame(struct haskell_frames *frames, const struct stack_frame *leaf, const struct stack_frame *top)
{
    u64 low = MIN(leaf->address, top->address), high = MAX(leaf->address, top->address);
    if (leaf->image != top->image || high - low > LONGEST_FUNCTION)
        return false;
    struct map *answers = &code_of(frames, leaf->image)->own_frames;
    u64 key = low * (LONGEST_FUNCTION + 1) + high - low;
    if (!map_get(answers, key))
        map_put(answers, key, haskell_entry_before(leaf->image->binary, low, high) ? 2 : 1);
    return map_get(answers, key) == 1;
}

enum stack_end haskell_frames_add(struct haskell_frames *frames, const struct address_space *space,
                                  const struct frame_position *position, struct stack *stack)
{
    struct finder finder = {{find_table}, frames, space};
    frames->returns.count = 0;
    enum stack_end end =
        unwind_haskell(position->registers, position->memory, &finder.code, &frames->returns, &stack->haskell);
    /* The map may be from before the loader had mapped the runtime's libraries. */
    stack->left_known_code |= end == STACK_NO_RULE && finder.met_unmapped;
    VECTOR_EACH (address, &frames->returns) {
        struct region *region = vector_find_range(&space->regions, *address);
        struct stack_frame frame = {region->image, region_image_address(region, *address)};
        if (address == frames->returns.items && is_own_frame(frames, vector_last(&stack->frames), &frame))
            continue;
        vector_push(&stack->frames, frame);
        stack_touch(stack, region);
    }
    return end;
}

void haskell_frames_deinit(struct haskell_frames *frames)
{
    MAP_EACH (struct known_code, known, &frames->images) {
        map_deinit(&known->plumbing);
        map_deinit(&known->tables);
        map_deinit(&known->own_frames);
        vector_deinit(&known->infos);
        free(known);
    }
    map_deinit(&frames->images);
    vector_deinit(&frames->returns);
}
