#include "record/address_space.h"

static void insert(struct address_space *space, size_t index, struct region region)
{
    vector_push(&space->regions, region);
    struct region *place = &space->regions.items[index];
    memmove(place + 1, place, (space->regions.count - 1 - index) * sizeof *place);
    *place = region;
}

/* Makes `address` a boundary, and returns the index of the first region at or after it. */
static size_t split_at(struct address_space *space, u64 address)
{
    size_t after = vector_count_up_to(&space->regions, start, address);
    if (!after || space->regions.items[after - 1].end <= address)
        return after;
    struct region *lower = &space->regions.items[after - 1], upper = *lower;
    if (lower->start == address)
        return after - 1;
    upper.offset += address - upper.start;
    upper.start = lower->end = address;
    insert(space, after, upper);
    return after;
}

bool region_continues(const struct region *known, const struct region *region)
{
    return known && known->image == region->image && region->end <= known->end &&
           known->offset - known->start == region->offset - region->start;
}

void address_space_add(struct address_space *space, struct region region)
{
    /* A JIT announces the same memory again at every mprotect. */
    if (region.start >= region.end || region_continues(vector_find_range(&space->regions, region.start), &region))
        return;
    size_t first = split_at(space, region.start), after = split_at(space, region.end);
    if (after > first) {
        struct region *regions = space->regions.items;
        memmove(regions + first, regions + after, (space->regions.count - after) * sizeof *regions);
        space->regions.count -= after - first;
    }
    insert(space, first, region);
}

void address_space_map(struct address_space *space, struct image_catalog *catalog, const struct mapped_code *code,
                       u64 time)
{
    struct image *image = image_catalog_find(catalog, code);
    u64 offset = image->kind == MODULE_ANONYMOUS ? code->start : code->offset;
    address_space_add(space, (struct region){code->start, code->end, offset, time, image});
}

struct reading {
    struct address_space space;
    struct image_catalog *catalog;
    u64 time;
};

static void add_read_mapping(void *argument, const struct mapped_code *code)
{
    struct reading *reading = argument;
    address_space_map(&reading->space, reading->catalog, code, reading->time);
}

bool address_space_read(struct address_space *space, struct image_catalog *catalog, pid_t pid, u64 time)
{
    struct reading reading = {.catalog = catalog, .time = time};
    if (!proc_each_mapping(pid, add_read_mapping, &reading))
        return false;
    VECTOR_EACH (region, &reading.space.regions) {
        const struct region *known = vector_find_range(&space->regions, region->start);
        if (region_continues(known, region)) {
            region->since = known->since;
            region->is_in_profile = known->is_in_profile;
        }
    }
    address_space_deinit(space);
    *space = reading.space;
    return true;
}

void address_space_copy(const struct address_space *space, u64 time, struct address_space *copy)
{
    VECTOR_EACH (region, &space->regions)
        vector_push(&copy->regions, (struct region){region->start, region->end, region->offset, time, region->image});
}

void address_space_deinit(struct address_space *space)
{
    vector_deinit(&space->regions);
}

u64 region_image_address(const struct region *region, u64 address)
{
    u64 result = address - region->start + region->offset;
    if (region->image->binary)
        binary_address_of_offset(region->image->binary, result, &result);
    return result;
}

u64 region_link_address(const struct region *region)
{
    if (region->image->binary) {
        VECTOR_EACH (segment, &region->image->binary->segments)
            if ((segment->p_flags & PF_X) && region->offset < segment->p_offset + segment->p_filesz)
                return region->offset - segment->p_offset + segment->p_vaddr;
    }
    return region->offset;
}
