/* A seekable file of records, or the spool of a pipe, and the way to its headers. */
#ifndef EVLOG_READER_INDEX_FILE_H
#define EVLOG_READER_INDEX_FILE_H

#include "format/record.h"
#include "reader/context.h"

#include <sys/stat.h>

#define NO_HEADER UINT64_MAX

struct file {
    int fd;     /* -1 if it is closed or parked */
    char *path; /* of a parked file, which is opened anew for each read; otherwise NULL */
    const struct buffer *bytes; /* in place of either, if it is only in memory */
    int pipe;                   /* what still feeds the spool, or -1 */
    uint64_t size;              /* when last measured */
    dev_t device;
    ino_t inode;
    const char *label;
    uint64_t series_id; /* that it starts with */
    uint32_t part;      /* of that series; 0 if not known */
    uint64_t rank;      /* the order in which files were opened */
    bool is_regular;
    bool superseded; /* by a later part, so it can be closed once it has been read */
    size_t uses;     /* by inputs and pieces; with none, it is freed once it is closed */

    /* How far the catalog has come. */
    uint64_t scanned;
    uint32_t scanned_checksum; /* of the last few bytes before there */
    struct piece *piece;
    uint64_t last_series_id; /* of its last start record, whose writer is the one to hold it */
    uint64_t sound_from;     /* there is no damage from here to `scanned` */
    uint64_t size_at_copy;   /* before the live files were last copied */
};

/* The bytes last read, which often hold the next header too. Clear `size` when a file changes. */
struct header_cache {
    const struct file *file;
    uint64_t offset;
    size_t size;
    uint8_t bytes[2 * RECORD_MAX_HEADER];
};

/* Returns how many bytes there were, which an error cuts short as the file's end does. */
size_t evlog_read_at(int fd, void *to, size_t size, uint64_t offset);

/* The same, from a file that may be parked. Any thread may call it. */
size_t evlog_file_read(const struct file *file, void *to, size_t size, uint64_t offset);

/* Returns false with errno set. */
bool evlog_write_all(int fd, const void *data, size_t size);

/* Takes over `fd`, also when it fails. */
int evlog_file_init(struct context *context, struct file *file, int fd, const char *label);
void evlog_file_close(struct file *file);

/* Gives up the descriptor of a file at `path` that will not change. A nameless file keeps it. */
void evlog_file_park(struct file *file, const char *path);

static inline bool file_is_closed(const struct file *file)
{
    return file->fd < 0 && !file->path && !file->bytes;
}

/* Brings `size` up to date. From a pipe, it waits for `least` bytes and takes what else is there.
 */
int evlog_file_measure(struct context *context, struct file *file, uint64_t least);

bool evlog_file_is_locked(const struct file *file);

/* As evlog_record_parse(), where -EAGAIN means that the file ends within the header. */
int evlog_file_header(struct header_cache *cache, const struct file *file, uint64_t offset,
                      struct record *record);

/* The offset of the first sound header that starts in a range, or NO_HEADER. */
uint64_t evlog_file_find_header(struct header_cache *cache, const struct file *file, uint64_t from,
                                uint64_t to);

#endif
