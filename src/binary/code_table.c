#include "binary/code_table.h"

#include <string.h>

#include "base/memory.h"
#include "base/text.h"

enum { PAGE_SHIFT = 12, MOST_PAGES = 16, MOST_PIECES = 1 << 24 };
/* A JVM announces code from another thread, when it may already be running. */
static const u64 LATEST_ANNOUNCEMENT_NS = 100 * NS_PER_MS;

static void insert_by_time(piece_vector *pieces, struct code_piece *piece)
{
    size_t place = pieces->count;
    vector_push(pieces, piece);
    for (; place && pieces->items[place - 1]->since > piece->since; place--)
        pieces->items[place] = pieces->items[place - 1];
    pieces->items[place] = piece;
}

void code_table_add(struct code_table *table, struct code_piece piece)
{
    if (table->count == MOST_PIECES && !table->full_since)
        table->full_since = MAX(piece.since, 1);
    if (piece.end <= piece.start || table->full_since)
        return;
    table->count++;
    piece.name = piece.name ? arena_copy(&table->storage, piece.name, strlen(piece.name)) : NULL;
    piece.use = NULL;
    piece.table = table;
    struct code_piece *kept = arena_copy(&table->storage, &piece, sizeof piece);
    u64 first = piece.start >> PAGE_SHIFT, last = (piece.end - 1) >> PAGE_SHIFT;
    if (last - first >= MOST_PAGES) {
        insert_by_time(&table->large, kept);
        return;
    }
    for (u64 page = first; page <= last; page++) {
        if (!map_get(&table->pages, page))
            map_put_pointer(&table->pages, page, NEW(piece_vector));
        insert_by_time(map_get_pointer(&table->pages, page), kept);
    }
}

/* The pieces at an address that came just before a time, and just after it. */
struct neighbours {
    struct code_piece *before, *after;
};

static bool holds(const struct code_piece *piece, u64 address)
{
    return address >= piece->start && address < piece->end;
}

static void find_neighbours(const piece_vector *pieces, u64 address, u64 time, struct neighbours *found)
{
    for (size_t i = pieces ? pieces->count : 0; i--;) {
        struct code_piece *piece = pieces->items[i];
        if (!holds(piece, address))
            continue;
        if (piece->since > time) {
            found->after = found->after && found->after->since < piece->since ? found->after : piece;
            continue;
        }
        found->before = found->before && found->before->since > piece->since ? found->before : piece;
        return;
    }
}

/* Whether another name for the address arrived together with this one, after the time. */
static bool has_rival(const piece_vector *pieces, const struct code_piece *piece, u64 address, u64 time)
{
    for (size_t i = pieces && time < piece->read_at ? pieces->count : 0; i--;) {
        const struct code_piece *other = pieces->items[i];
        if (other->read_at == piece->read_at && other->name && holds(other, address) &&
            !text_equals(other->name, piece->name))
            return true;
    }
    return false;
}

struct code_piece *code_table_find(const struct code_table *table, u64 address, u64 time)
{
    if (table->full_since && time >= table->full_since)
        return NULL;
    const piece_vector *page = map_get_pointer(&table->pages, address >> PAGE_SHIFT);
    struct neighbours found = {0};
    find_neighbours(&table->large, address, time, &found);
    find_neighbours(page, address, time, &found);
    struct code_piece *piece = found.before;
    /* A map may have lain in its writer's buffer for any time. */
    if ((!piece || !piece->name) && found.after &&
        (found.after->read_at || found.after->since - time < LATEST_ANNOUNCEMENT_NS))
        piece = found.after;
    return piece && piece->name && !has_rival(page, piece, address, time) ? piece : NULL;
}

void code_table_move(struct code_table *table, u64 old_address, u64 new_address, const struct code_piece *when)
{
    const struct code_piece *old = code_table_find(table, old_address, MAX(when->since, when->read_at));
    if (!old || old->start != old_address)
        return;
    struct code_piece moved = *old;
    moved.since = when->since;
    moved.read_at = when->read_at;
    code_table_add(table, (struct code_piece){old->start, old->end, moved.since, .descriptor = -1});
    moved.start = new_address;
    moved.end = new_address + (old->end - old->start);
    if (new_address)
        code_table_add(table, moved);
}

struct code_piece *code_table_fullest(const struct code_table *table, struct code_piece *piece)
{
    const piece_vector *page = map_get_pointer(&table->pages, piece->start >> PAGE_SHIFT);
    for (size_t i = page && !piece->lines.size ? page->count : 0; i--;) {
        struct code_piece *other = page->items[i];
        if (other->since + LATEST_ANNOUNCEMENT_NS < piece->since)
            break;
        if (other->start == piece->start && other->lines.size && other->since <= piece->since &&
            text_equals(other->name, piece->name))
            return other;
    }
    return piece;
}

void code_table_deinit(struct code_table *table)
{
    MAP_EACH (piece_vector, pieces, &table->pages) {
        vector_deinit(pieces);
        free(pieces);
    }
    map_deinit(&table->pages);
    vector_deinit(&table->large);
    arena_deinit(&table->storage);
    table->count = 0;
}
