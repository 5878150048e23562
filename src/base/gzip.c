#include "base/gzip.h"

#include <zlib.h>

#include "base/memory.h"

enum { GZIP_WINDOW_BITS = 15 + 16, MEMORY_LEVEL = 8, PIECE = 1 << 20 };

void buffer_add_gzipped(struct buffer *output, const struct buffer *plain)
{
    z_stream stream = {0};
    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW_BITS, MEMORY_LEVEL, Z_DEFAULT_STRATEGY))
        memory_exhausted();
    for (int result = Z_OK; result != Z_STREAM_END; output->size += PIECE - stream.avail_out) {
        size_t left = plain->size - stream.total_in;
        stream.next_in = (Bytef *)plain->bytes + stream.total_in;
        stream.avail_in = (uInt)MIN(left, PIECE);
        stream.next_out = (Bytef *)buffer_reserve(output, PIECE);
        stream.avail_out = PIECE;
        result = deflate(&stream, left <= PIECE ? Z_FINISH : Z_NO_FLUSH);
    }
    deflateEnd(&stream);
}
