#include "tracefile/trim.h"

#include "base/page_array.h"
#include "base/pages.h"
#include "base/system.h"
#include "tracefile/folder.h"
#include "tracefile/inspect.h"

#include <fcntl.h>
#include <sys/param.h>

/* A quiet thread's last block says what it was inside, and costs little however old it is. */
#define SMALL_RECORD 2048

/*
 * Streams are kept in a table by their number modulo this. Two that collide are treated as one,
 * which is safe: it can only make the trim drop more blocks.
 */
#define STREAM_SLOTS 65536

enum stream_state {
    UNSEEN,
    KEPT_SO_FAR,
    CUT /* a later block of it is dropped, so an earlier one would leave a gap */
};

struct item {
    uint64_t offset;
    uint64_t size;
    int64_t last_ns; /* of its blocks; the highest time for a record that has none */
    bool is_kept;
};

struct trimming {
    int fd;
    struct page_array items; /* the records after the start */
    struct header start;
    struct record_walk walk;
    uint8_t streams[STREAM_SLOTS];
    uint8_t bytes[64 << 10];
};

/* Returns false unless the file holds one part of one trace. */
static bool list_records(struct trimming *trimming, uint64_t size)
{
    const struct record *start = &trimming->start.record, *record;

    if (evlog_inspect_header(trimming->fd, 0, &trimming->start) || start->type != RECORD_START)
        return false;
    evlog_inspect_start_walk(&trimming->walk, trimming->fd, size, record_size(start));
    while ((record = evlog_inspect_next(&trimming->walk))) {
        struct item *item = evlog_page_array_add(&trimming->items, sizeof *item);

        if (!item || record->trace_id != start->trace_id || record->type == RECORD_START)
            return false;
        *item = (struct item){trimming->walk.offset, record_size(record), -1, false};
        for (struct block_walk blocks = {0}; evlog_record_next_block(record, &blocks);)
            item->last_ns = MAX(item->last_ns, blocks.info.last_ns);
        if (item->last_ns < 0)
            item->last_ns = INT64_MAX;
    }
    return true;
}

static int newest_first(const void *left, const void *right)
{
    const struct item *a = left, *b = right;

    return (a->last_ns < b->last_ns) - (a->last_ns > b->last_ns);
}

static int in_file_order(const void *left, const void *right)
{
    const struct item *a = left, *b = right;

    return (a->offset > b->offset) - (a->offset < b->offset);
}

/* Marks the newest records that fit, and at least one that is not small. */
static void choose_by_time(struct trimming *trimming, uint64_t budget)
{
    struct item *items = trimming->items.data;
    bool has_large = false;
    uint64_t total = 0;

    evlog_page_array_sort(&trimming->items, sizeof *items, newest_first);
    for (size_t i = 0; i < trimming->items.size / sizeof *items; i++) {
        if (total + items[i].size > budget && (has_large || total > budget))
            break;
        items[i].is_kept = true;
        has_large |= items[i].size > SMALL_RECORD;
        total += items[i].size;
        if (items[i].last_ns != INT64_MAX)
            trimming->start.record.trace.end_ns = items[i].last_ns;
    }
    evlog_page_array_sort(&trimming->items, sizeof *items, in_file_order);
}

/* Sees to it that each stream keeps its last blocks, with no gap. Returns the size that is kept. */
static uint64_t choose_by_stream(struct trimming *trimming)
{
    const struct record *record = &trimming->walk.header.record;
    struct item *items = trimming->items.data;
    uint64_t total = 0;

    for (size_t i = trimming->items.size / sizeof *items; i--;) {
        bool is_last = false, is_cut = false;

        if (evlog_inspect_header(trimming->fd, items[i].offset, &trimming->walk.header))
            return UINT64_MAX;
        for (struct block_walk blocks = {0}; evlog_record_next_block(record, &blocks);) {
            is_last |= trimming->streams[blocks.info.stream % STREAM_SLOTS] == UNSEEN &&
                       !(blocks.info.flags & BLOCK_LAST);
            is_cut |= trimming->streams[blocks.info.stream % STREAM_SLOTS] == CUT;
        }
        items[i].is_kept =
            !is_cut && (items[i].is_kept || (is_last && items[i].size <= SMALL_RECORD));
        for (struct block_walk blocks = {0}; evlog_record_next_block(record, &blocks);)
            trimming->streams[blocks.info.stream % STREAM_SLOTS] =
                items[i].is_kept ? KEPT_SO_FAR : CUT;
        total += items[i].is_kept ? items[i].size : 0;
    }
    return total;
}

static bool copy(struct trimming *trimming, const struct item *item, int to)
{
    for (uint64_t done = 0, size; done < item->size; done += size) {
        size = MIN(item->size - done, sizeof trimming->bytes);
        if (evlog_inspect_read(trimming->fd, trimming->bytes, size, item->offset + done) < size ||
            SYSTEM(write, to, trimming->bytes, size) != (long)size)
            return false;
    }
    return true;
}

static bool write_kept(struct trimming *trimming, int to)
{
    const struct item *items = trimming->items.data;
    struct record *start = &trimming->start.record;

    start->trace.part++;
    start->trace.flags &= ~TRACE_AFTER_CUT;

    size_t size = evlog_record_put(trimming->bytes, start);
    bool is_written = SYSTEM(write, to, trimming->bytes, size) == (long)size;
    for (size_t i = 0; i < trimming->items.size / sizeof *items && is_written; i++)
        is_written = !items[i].is_kept || copy(trimming, &items[i], to);
    return is_written;
}

/* The trace's lock keeps other processes from doing the same at once. */
static bool replace(struct trimming *trimming, int folder, const char *name)
{
    char next[LONG_NAME_SIZE];

    if (!evlog_folder_lock(trimming->fd) || !evlog_folder_is_named(trimming->fd, folder, name))
        return false;
    evlog_folder_remove_ours(folder, evlog_folder_name(next, name, NEXT_SUFFIX, 0));

    int to = evlog_folder_create(folder, next);
    bool is_replaced =
        to >= 0 && write_kept(trimming, to) && !SYSTEM(renameat2, folder, next, folder, name, 0);
    if (to >= 0 && !is_replaced)
        SYSTEM(unlinkat, folder, next, 0);
    evlog_system_close(&to);
    return is_replaced;
}

uint64_t evlog_trim_trace(int folder, const char *name, uint64_t budget)
{
    struct trimming *trimming = evlog_pages_new(sizeof *trimming);
    uint64_t kept = 0;
    struct stat status;

    if (!trimming)
        return 0;
    trimming->fd = evlog_folder_open(folder, name, O_RDWR, &status);
    if (trimming->fd >= 0 && list_records(trimming, (uint64_t)status.st_size)) {
        choose_by_time(trimming, budget);
        kept = choose_by_stream(trimming);
        /* A small gain is not worth the copy, and would be tried for at every sweep. */
        if (kept > (uint64_t)(status.st_size - status.st_size / 8) ||
            !replace(trimming, folder, name))
            kept = 0;
    }
    evlog_system_close(&trimming->fd);
    evlog_page_array_free(&trimming->items);
    evlog_pages_free(trimming, sizeof *trimming);
    return kept;
}
