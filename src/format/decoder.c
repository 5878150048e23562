#include "format/decoder.h"

#include <string.h>
#include <zlib.h>

#include "base/memory.h"
#include "base/text.h"

enum {
    PIECE = 64 * 1024,
    GZIP_WINDOW = 16 + MAX_WBITS,
    SURROGATES = 0xd800,
    LOW_SURROGATES = 0xdc00,
    LONGEST_UTF8 = 4,
};
/* Short lines of text are slow to read, so less of it is taken on trust than of tables. */
static const u64 ALWAYS_ALLOWED = 32 * MIB;

struct decoder {
    struct input *source;
    enum { GZIP, UTF16_LITTLE, UTF16_BIG } kind;
    z_stream stream;
    bool is_in_member;
    u64 produced;
};

static bool is_gzip(struct cursor head)
{
    return head.left >= 3 && !memcmp(head.at, "\x1f\x8b\x08", 3);
}

/* Without a byte order mark, every other byte of plain text is 0. */
static bool is_utf16(struct cursor head, size_t zero_at)
{
    enum { ENOUGH = 16 };
    if (head.left >= 2 && head.at[zero_at] == 0xfe && head.at[1 - zero_at] == 0xff)
        return true;
    for (size_t i = 0; i < ENOUGH; i++)
        if (i >= head.left || (i % 2 == zero_at) != !head.at[i])
            return false;
    return true;
}

struct decoder *decoder_create(struct input *source)
{
    struct cursor head = input_peek(source, KIB);
    if (!is_gzip(head) && !is_utf16(head, 0) && !is_utf16(head, 1))
        return NULL;
    struct decoder *decoder = NEW(struct decoder);
    *decoder = (struct decoder){source, is_gzip(head) ? GZIP : is_utf16(head, 1) ? UTF16_LITTLE : UTF16_BIG};
    if (decoder->kind == GZIP && inflateInit2(&decoder->stream, GZIP_WINDOW) != Z_OK)
        memory_exhausted();
    return decoder;
}

static size_t read_gzip(struct decoder *decoder, char *bytes, size_t room, const char **fault)
{
    z_stream *stream = &decoder->stream;
    stream->next_out = (u8 *)bytes;
    stream->avail_out = (uInt)room;
    while (stream->avail_out == room && !*fault) {
        struct cursor ahead = input_peek(decoder->source, PIECE);
        if (!decoder->is_in_member && !is_gzip(ahead))
            break;
        stream->next_in = (u8 *)ahead.at;
        stream->avail_in = (uInt)ahead.left;
        int result = inflate(stream, Z_NO_FLUSH);
        input_skip(decoder->source, ahead.left - stream->avail_in);
        decoder->is_in_member = result != Z_STREAM_END;
        if (result == Z_STREAM_END)
            inflateReset(stream);
        else if (result != Z_OK)
            *fault = result == Z_BUF_ERROR ? INPUT_IS_CUT : "its compressed data is damaged";
    }
    decoder->produced += room - stream->avail_out;
    if (decoder->produced > MAX(ALWAYS_ALLOWED, decoder->source->offset * INPUT_MOST_GROWTH))
        *fault = INPUT_GROWS_TOO_MUCH;
    return room - stream->avail_out;
}

static u32 take_unit(const struct decoder *decoder, struct cursor *units)
{
    u16 unit = cursor_u16(units);
    return decoder->kind == UTF16_BIG ? __builtin_bswap16(unit) : unit;
}

static size_t read_utf16(struct decoder *decoder, char *bytes, size_t room)
{
    struct cursor units = input_peek(decoder->source, PIECE);
    size_t available = units.left, size = 0, kept = available == PIECE ? 2 * sizeof(u16) : sizeof(u16);
    while (units.left >= kept && size + LONGEST_UTF8 <= room) {
        u32 character = take_unit(decoder, &units);
        struct cursor after = units;
        u32 low = character >> 10 == SURROGATES >> 10 ? take_unit(decoder, &after) : 0;
        if (low >> 10 == LOW_SURROGATES >> 10) {
            character = 0x10000 + ((character - SURROGATES) << 10) + low - LOW_SURROGATES;
            units = after;
        }
        size += utf8_encode(character, bytes + size);
    }
    input_skip(decoder->source, available - units.left);
    return size;
}

size_t decoder_read(struct decoder *decoder, char *bytes, size_t room, const char **fault)
{
    return *fault                  ? 0
           : decoder->kind == GZIP ? read_gzip(decoder, bytes, room, fault)
                                   : read_utf16(decoder, bytes, room);
}

void decoder_destroy(struct decoder *decoder)
{
    if (decoder && decoder->kind == GZIP)
        inflateEnd(&decoder->stream);
    free(decoder);
}
