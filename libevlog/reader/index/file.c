#include "reader/index/file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Enough for several small records, and no slower to read than one header. */
#define HEADER_READ_SIZE 1024

#define COPY_SIZE (64 << 10)

/* How much is taken from a pipe unasked, so that a fast writer does not keep events from showing.
 */
#define SPOOL_STEP (4 << 20)

size_t evlog_read_at(int fd, void *to, size_t size, uint64_t offset)
{
    size_t done = 0;

    while (done < size) {
        ssize_t count = pread(fd, (char *)to + done, size - done, (off_t)(offset + done));

        if (count > 0)
            done += (size_t)count;
        else if (count == 0 || errno != EINTR)
            break;
    }
    return done;
}

size_t evlog_file_read(const struct file *file, void *to, size_t size, uint64_t offset)
{
    if (file->bytes) {
        size = offset < file->bytes->size ? smaller(size, file->bytes->size - offset) : 0;
        if (size)
            memcpy(to, file->bytes->data + offset, size);
        return size;
    }
    if (!file->path)
        return evlog_read_at(file->fd, to, size, offset);

    int fd = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat status;

    if (fd < 0)
        return 0;

    bool is_same =
        fstat(fd, &status) == 0 && status.st_dev == file->device && status.st_ino == file->inode;
    size_t done = is_same ? evlog_read_at(fd, to, size, offset) : 0;

    close(fd);
    return done;
}

bool evlog_write_all(int fd, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = write(fd, (const char *)data + done, size - done);

        if (count >= 0)
            done += (size_t)count;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

static int open_spool(struct context *context, struct file *file)
{
    const char *folder = secure_getenv("TMPDIR");
    char path[PATH_MAX];

    if (!folder || !*folder)
        folder = "/tmp";
    snprintf(path, sizeof path, "%s/evlog-XXXXXX", folder);
    file->pipe = file->fd;
    file->fd = mkostemp(path, O_CLOEXEC);
    if (file->fd < 0)
        return evlog_fail_system(context, folder, "make a temporary file for a pipe");
    unlink(path);
    return 0;
}

int evlog_file_init(struct context *context, struct file *file, int fd, const char *label)
{
    struct stat status;

    *file = (struct file){.fd = fd, .pipe = -1, .label = label};
    if (fstat(fd, &status) < 0)
        return evlog_fail_system(context, label, "read");
    if (S_ISDIR(status.st_mode))
        return evlog_fail(context, -EISDIR, "%s: is a folder; name the trace files in it", label);
    file->device = status.st_dev;
    file->inode = status.st_ino;
    file->is_regular = S_ISREG(status.st_mode);
    if (!file->is_regular)
        return open_spool(context, file);
    file->size = (uint64_t)status.st_size;
    return 0;
}

void evlog_file_close(struct file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    if (file->pipe >= 0)
        close(file->pipe);
    file->fd = file->pipe = -1;
    free(file->path);
    file->path = NULL;
}

void evlog_file_park(struct file *file, const char *path)
{
    struct stat status;

    if (fstat(file->fd, &status) < 0 || !status.st_nlink || !(file->path = strdup(path)))
        return;
    file->size = (uint64_t)status.st_size;
    close(file->fd);
    file->fd = -1;
}

static int spool(struct context *context, struct file *file, uint64_t least)
{
    char bytes[COPY_SIZE];
    uint64_t most = larger(least, file->size + SPOOL_STEP);

    while (file->size < most) {
        int ready = poll(&(struct pollfd){file->pipe, POLLIN, 0}, 1, file->size < least ? -1 : 0);
        if (ready == 0)
            break;

        ssize_t count = ready < 0 ? -1 : read(file->pipe, bytes, sizeof bytes);
        if (count < 0 && (errno == EINTR || errno == EAGAIN))
            continue;
        if (count < 0)
            return evlog_fail_system(context, file->label, "read");
        if (count == 0) {
            close(file->pipe);
            file->pipe = -1;
            break;
        }
        if (!evlog_write_all(file->fd, bytes, (size_t)count))
            return evlog_fail_system(context, file->label, "copy it to a temporary file");
        file->size += (uint64_t)count;
    }
    return 0;
}

int evlog_file_measure(struct context *context, struct file *file, uint64_t least)
{
    struct stat status;

    if (file->pipe >= 0)
        return spool(context, file, least);
    if (file->path)
        return 0;
    if (fstat(file->fd, &status) < 0)
        return evlog_fail_system(context, file->label, "read");
    file->size = (uint64_t)status.st_size;
    return 0;
}

bool evlog_file_is_locked(const struct file *file)
{
    /* A process that is only folding a dead writer's trace locks another byte. */
    struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET, .l_len = 1};

    return fcntl(file->fd, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

static struct span cached_bytes(struct header_cache *cache, const struct file *file,
                                uint64_t offset, size_t size)
{
    uint64_t left = offset < file->size ? file->size - offset : 0;

    if (cache->file != file || offset < cache->offset ||
        offset + smaller(size, left) > cache->offset + cache->size) {
        cache->file = file;
        cache->offset = offset;
        cache->size = evlog_file_read(file, cache->bytes,
                                      smaller(larger(size, HEADER_READ_SIZE), left), offset);
    }

    size_t skip = (size_t)(offset - cache->offset);
    return (struct span){cache->bytes + skip, cache->size - skip};
}

int evlog_file_header(struct header_cache *cache, const struct file *file, uint64_t offset,
                      struct record *record)
{
    int result = evlog_record_parse(record, cached_bytes(cache, file, offset, BLOCK_HEADER_SIZE));

    if (result != -EAGAIN)
        return result;
    return evlog_record_parse(record, cached_bytes(cache, file, offset, sizeof cache->bytes));
}

uint64_t evlog_file_find_header(struct header_cache *cache, const struct file *file, uint64_t from,
                                uint64_t to)
{
    const size_t marker_end = RECORD_MARKER_OFFSET + RECORD_MARKER_SIZE;
    struct record record;

    while (from < to) {
        struct span bytes =
            cached_bytes(cache, file, from, smaller(to - from + marker_end, RECORD_MAX_HEADER));
        if (bytes.size < marker_end)
            break;

        const uint8_t *marker =
            memmem(bytes.data + RECORD_MARKER_OFFSET, bytes.size - RECORD_MARKER_OFFSET,
                   RECORD_MARKER, RECORD_MARKER_SIZE);
        if (!marker) {
            from += bytes.size - marker_end + 1;
            continue;
        }
        from += (size_t)(marker - bytes.data) - RECORD_MARKER_OFFSET;

        int result = evlog_file_header(cache, file, from, &record);
        if (from < to && (result == 0 || result == -EPROTONOSUPPORT))
            return from;
        from++;
    }
    return NO_HEADER;
}
