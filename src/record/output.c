#include "record/output.h"

#include <errno.h>
#include <fcntl.h>

#include <stdio.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/memory.h"
#include "base/os.h"
#include "base/text.h"

static struct error *cannot_write(const char *path, int cause)
{
    struct error *error = error_from_errno(cause, "cannot write %s", path);
    if (cause == ENOSPC || cause == EDQUOT)
        return error_advise(error, "Free some space, or record to another disk with -o FILE.");
    if (cause == EFBIG)
        return error_advise(error, "Raise the limit on file size (ulimit -f).");
    return error_advise(error, "Choose another place with -o FILE.");
}

static bool is_stream_of_command(const struct stat *file)
{
    struct stat stream;
    for (int descriptor = STDOUT_FILENO; descriptor <= STDERR_FILENO; descriptor++)
        if (!fstat(descriptor, &stream) && stream.st_ino == file->st_ino && stream.st_dev == file->st_dev)
            return !S_ISCHR(stream.st_mode) || isatty(descriptor);
    return false;
}

struct error *output_create(const char *path, struct output *output)
{
    *output = (struct output){.descriptor = -1, .path = path, .real_path = follow_trusted_links(path)};
    struct stat status;
    bool exists = !stat(output->real_path, &status);
    if (exists && is_stream_of_command(&status))
        return error_advise(error_failure("%s is where the command's own output goes", path),
                            "Choose another place with -o FILE.");
    if (exists && !S_ISREG(status.st_mode)) {
        output->descriptor = open_trusted_file(output->real_path);
        /* What another user has put there is replaced like any file. */
        if (output->descriptor >= 0 || errno != EEXIST)
            return output->descriptor < 0 ? cannot_write(path, errno) : NULL;
    }
    output->is_regular = true;
    /* /dev/fd/N has no folder to make a file in. */
    if (exists && names_descriptor(output->real_path)) {
        SCOPED_FREE char *link = output->real_path;
        output->real_path = realpath(link, NULL) ?: copy_text(link);
    }
    SCOPED_FREE char *folder = path_folder(output->real_path);
    SCOPED_FREE char *temporary_path = format_text("%s/.spent-XXXXXX", folder);
    output->descriptor = mkostemp(temporary_path, O_CLOEXEC);
    if (output->descriptor < 0)
        return cannot_write(path, errno);
    output->temporary_path = TAKE(temporary_path);
    return NULL;
}

static int move_into_place(struct output *output)
{
    struct stat status;
    SCOPED_FREE char *old_path = format_text("%s.old", output->real_path);
    output->has_moved_old = lstat(output->real_path, &status) == 0 && status.st_size;
    output->oldest_path = format_text("%s.old", output->temporary_path);
    if (!output->has_moved_old || lstat(old_path, &status) || S_ISDIR(status.st_mode) ||
        rename(old_path, output->oldest_path))
        free(TAKE(output->oldest_path));
    if (output->has_moved_old && rename(output->real_path, old_path))
        return errno;
    return rename(output->temporary_path, output->real_path) ? errno : 0;
}

struct error *output_commit(struct output *output)
{
    if (!output->is_regular)
        return NULL;
    int cause = move_into_place(output);
    if (!cause) {
        free(TAKE(output->temporary_path));
        return NULL;
    }
    struct error *error = error_from_errno(cause, "cannot replace %s", output->path);
    output->path = output->temporary_path;
    return error_advise(error, "The recording is in %s instead; rename it.", output->path);
}

void output_withdraw(struct output *output)
{
    SCOPED_FREE char *old_path = format_text("%s.old", output->real_path);
    if (output->has_moved_old)
        rename(old_path, output->real_path);
    else if (output->is_regular)
        unlink(output->real_path);
    if (output->oldest_path)
        rename(output->oldest_path, old_path);
}

void output_confirm(struct output *output)
{
    if (output->oldest_path)
        unlink(output->oldest_path);
    free(TAKE(output->oldest_path));
}

struct error *output_append(struct output *output, const void *bytes, size_t size)
{
    struct stat status;
    if (output->is_regular && !fstat(output->descriptor, &status) && (u64)status.st_size != output->size)
        return error_advise(error_failure("another program has written over %s", output->path),
                            "Record to a file that the command does not use, with -o FILE.");
    int cause = write_fully(output->descriptor, bytes, size);
    if (!cause) {
        output->size += size;
        return NULL;
    }
    /* A reader copes with half a chunk, so failing to cut it off is no further error. */
    if (output->is_regular && ftruncate(output->descriptor, (off_t)output->size))
        errno = cause;
    struct error *error = cannot_write(output->path, cause);
    return output->size && output->is_regular
               ? error_advise(error, "What was written before is kept, and spent report reads it.\n%s", error->remedy)
               : error;
}

struct error *output_ensure_in_place(struct output *output)
{
    struct stat status;
    if (!output->is_regular || fstat(output->descriptor, &status) || status.st_nlink)
        return NULL;
    SCOPED(output_deinit) struct output copy;
    TRY(output_create(output->path, &copy));
    for (off_t offset = 0; (u64)offset < output->size;)
        if (sendfile(copy.descriptor, output->descriptor, &offset, output->size - (u64)offset) <= 0)
            return cannot_write(output->path, errno);
    return output_commit(&copy);
}

void output_deinit(struct output *output)
{
    output_confirm(output);
    if (output->temporary_path && output->temporary_path != output->path)
        unlink(output->temporary_path);
    free(TAKE(output->temporary_path));
    free(TAKE(output->real_path));
    close_descriptor(&output->descriptor);
}
