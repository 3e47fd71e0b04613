#include "reader/index/recognise.h"

#include "format/live.h"

#include <errno.h>
#include <poll.h>

/* A trace that starts in the middle of a record has a header within this. */
#define SEARCH_SIZE (RECORD_MAX_BODY + 2 * RECORD_MAX_HEADER)

/* How long a writer that has just made its file gets to put the header in it. */
#define HEADER_WAIT_MS 2000

static bool starts_with(struct span head, const char *magic)
{
    return head.size >= strlen(magic) && memcmp(head.data, magic, strlen(magic)) == 0;
}

static bool is_text(struct span head)
{
    for (size_t i = 0; i < head.size; i++)
        if (head.data[i] < '\t')
            return false;
    return true;
}

static const char *known_other_file(struct span head)
{
    static const struct {
        const char *magic;
        const char *description;
    } others[] = {
        {"\x1f\x8b\x08", "is a gzip file, not a trace; unpack it first, or pipe it through zcat"},
        {"\x28\xb5\x2f\xfd", "is a plain zstd file, not a trace; if it holds one, unpack it first"},
        {"\3757zXZ", "is an xz file, not a trace; unpack it first, or pipe it through xzcat"},
        {"BZh", "is a bzip2 file, not a trace; unpack it first, or pipe it through bzcat"},
        {"\4\x22\x4d\x18",
         "is an lz4 file, not a trace; unpack it first, or pipe it through lz4cat"},
        {"7z\xbc\xaf", "is a 7-Zip archive, not a trace; unpack it first"},
        {"07070", "is a cpio archive, not a trace; unpack it first"},
        {"PK\3\4", "is a zip archive, not a trace; unpack it first"},
        {"\177ELF", "is a program or library, not a trace"},
        {LIVE_MAGIC, "is a live file; name the trace that it belongs to, and the two are read "
                     "together"},
    };

    if (!head.size)
        return "is empty";
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        if (starts_with(head, others[i].magic))
            return others[i].description;
    return NULL;
}

/* A trace in an archive would be found, and taken for one with damage around it. */
static bool is_tar(const struct file *file)
{
    enum {
        MAGIC_OFFSET = 257
    };
    char magic[5];

    return evlog_read_at(file->fd, magic, sizeof magic, MAGIC_OFFSET) == sizeof magic &&
           memcmp(magic, "ustar", sizeof magic) == 0;
}

bool evlog_first_record(struct header_cache *cache, const struct file *file, struct record *record)
{
    cache->size = 0;

    uint64_t offset = evlog_file_find_header(cache, file, 0, SEARCH_SIZE);
    return offset != NO_HEADER && evlog_file_header(cache, file, offset, record) != -EBADMSG;
}

static void wait_for_head(struct context *context, struct file *file)
{
    evlog_file_measure(context, file, SOURCE_HEAD_SIZE);
    for (int waited = 0; !file->size && waited < HEADER_WAIT_MS && evlog_file_is_locked(file);
         waited++) {
        poll(NULL, 0, 1);
        evlog_file_measure(context, file, 0);
    }
}

/* Takes no more from a pipe than it must, since the rest may be long in coming. */
static int wait_for_header(struct context *context, struct header_cache *cache, struct file *file,
                           struct record *record)
{
    int result;

    cache->size = 0;
    while ((result = evlog_file_header(cache, file, 0, record)) == -EAGAIN && file->pipe >= 0)
        if (evlog_file_measure(context, file, file->size + 1) < 0)
            break;
    if (result == -EBADMSG)
        evlog_file_measure(context, file, SEARCH_SIZE);
    return result;
}

int evlog_recognise(struct context *context, struct header_cache *cache, struct file *file,
                    const struct source_type **type, struct record *record)
{
    uint8_t bytes[SOURCE_HEAD_SIZE];

    wait_for_head(context, file);

    struct span head = {bytes, evlog_read_at(file->fd, bytes, sizeof bytes, 0)};
    const char *other = known_other_file(head);

    if (other || context->failure)
        return evlog_fail(context, -EBADMSG, "%s: %s", file->label, other ? other : "");
    for (size_t i = 0; (*type = evlog_source_types[i]); i++)
        if ((*type)->recognise(head))
            return evlog_file_measure(context, file, UINT64_MAX);

    int result = wait_for_header(context, cache, file, record);
    if (result == -EBADMSG && is_tar(file))
        return evlog_fail(
            context, -EBADMSG,
            "%s: is a tar archive, not a trace; unpack it first, or pipe it through 'tar -xO'",
            file->label);
    if (evlog_first_record(cache, file, record))
        return context->failure;
    if (result == -EAGAIN)
        return evlog_fail(context, -EBADMSG,
                          "%s: is a trace that is cut off within its header, and holds no events",
                          file->label);
    if (memmem(head.data, head.size, RECORD_MARKER, RECORD_MARKER_SIZE))
        return evlog_fail(context, -EBADMSG, "%s: is a damaged trace with no sound record",
                          file->label);
    return evlog_fail(context, -EBADMSG, "%s: is not a trace or a GHC eventlog%s", file->label,
                      is_text(head) ? ""
                                    : "; if 'zstd -d' made it from a trace, that has removed the "
                                      "trace's headers, so use the original");
}
