#include "format/input.h"
#include "format/decoder.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { READ_SIZE = 256 * 1024 };

struct cursor input_peek(struct input *input, size_t size)
{
    struct buffer *window = &input->window;
    if (window->size - input->window_start < size && input->window_start) {
        window->size -= input->window_start;
        memmove(window->bytes, window->bytes + input->window_start, window->size);
        input->window_start = 0;
    }
    /* The window grows with what is really there, not with what a damaged size asks for. */
    while (window->size - input->window_start < size && !input->failure) {
        char *room = buffer_reserve(window, READ_SIZE);
        ssize_t got = input->decoder ? (ssize_t)decoder_read(input->decoder, room, READ_SIZE, &input->fault)
                                     : read(input->descriptor, room, READ_SIZE);
        if (got == 0)
            break;
        if (got > 0)
            window->size += (size_t)got;
        else if (errno != EINTR)
            input->failure = errno;
    }
    return cursor_over(buffer_text(window) + input->window_start, MIN(size, window->size - input->window_start));
}

struct cursor input_all(struct input *input)
{
    struct stat status;
    bool is_whole_file = !input->decoder && !fstat(input->descriptor, &status) && S_ISREG(status.st_mode) &&
                         lseek(input->descriptor, 0, SEEK_CUR) == (off_t)input->window.size;
    void *bytes =
        is_whole_file ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, input->descriptor, 0) : MAP_FAILED;
    if (bytes == MAP_FAILED)
        return input_peek(input, SIZE_MAX);
    input->mapping = cursor_over(bytes, (size_t)status.st_size);
    return input->mapping;
}

void input_skip(struct input *input, size_t size)
{
    input->window_start += size;
    input->offset += size;
}

void input_deinit(struct input *input)
{
    if (input->mapping.at)
        munmap((void *)input->mapping.at, input->mapping.left);
    buffer_deinit(&input->window);
    decoder_destroy(input->decoder);
}

bool input_unwrap(struct input *source, struct input *input)
{
    *input = (struct input){source->name, -1, .decoder = decoder_create(source)};
    return input->decoder;
}
