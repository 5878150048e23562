/* Turns a profile into the bytes of a .spent file, all at once or as it grows. It does no I/O. */
#pragma once

#include "base/buffer.h"
#include "model/builder.h"

/* A zeroed writer is at the start of a file. */
struct spent_writer {
    size_t rows_taken[TABLE_COUNT];
    VECTOR(struct buffer) chunks; /* taken and not yet compressed */
    size_t rows_in_chunk;
    bool header_written;
};

/* Takes what is new or revised since the last call, and empties the profile's samples. This is the only step that
 * touches the builder, and it is quick. */
void spent_writer_take(struct spent_writer *writer, struct builder *builder);
/* Adds what was taken to `output`, as whole chunks. */
void spent_writer_emit(struct spent_writer *writer, struct buffer *output);
void spent_writer_deinit(struct spent_writer *writer);
