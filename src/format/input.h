/* A file or pipe that an importer reads from start to end, through a window, so that its size does not matter. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

#define INPUT_IS_CUT "it is cut short"
/* Real profiles shrink about 10 to 50 times, and deflate can reach 1,032. */
enum { INPUT_MOST_GROWTH = 500 };
#define INPUT_GROWS_TOO_MUCH "it unpacks to over 500 times its size, which no profile does"

/* Set `name` and `descriptor`, both borrowed, and zero the rest. */
struct input {
    const char *name;
    int descriptor;
    int failure; /* the errno of a read that failed */
    u64 offset;  /* of the next unread byte */
    struct buffer window;
    size_t window_start;
    struct decoder *decoder; /* where it reads another input instead */
    struct cursor mapping;   /* of input_all */
    const char *fault;       /* why that ended early */
};

/* The next `size` bytes, or fewer at the end. They stay valid until the next call. */
struct cursor input_peek(struct input *input, size_t size);
/* All of an input from which nothing has been skipped. It stays valid until the input is deinitialised. */
struct cursor input_all(struct input *input);
/* Steps over bytes that were peeked. */
void input_skip(struct input *input, size_t size);
void input_deinit(struct input *input);

/* If `source` is compressed with gzip, or is UTF-16, makes `input` read what it holds. It borrows `source`. */
bool input_unwrap(struct input *source, struct input *input);
