#include "reader/ghc/log.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define WINDOW_SIZE (256 << 10)
#define BLOCK_MARKER_SIZE 14 /* u32 size, u64 end time, u16 capability */
#define NS_PER_SECOND 1000000000

/* The walk through the file, from its first byte to its last. */
struct walk {
    struct ghc_log *log;
    uint64_t offset;
    uint8_t *window;
    uint64_t window_offset;
    size_t window_size;
    int error;

    struct ghc_block *block; /* that the next record extends, or NULL */
    uint64_t block_end;      /* as the last marker gives it; later records are global */
};

int evlog_ghc_log_read(const struct ghc_log *log, void *to, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = pread(log->fd, (char *)to + done, size - done, (off_t)(offset + done));

        if (count > 0)
            done += (size_t)count;
        else if (count == 0)
            return -ESTALE;
        else if (errno != EINTR)
            return -errno;
    }
    return 0;
}

static void move_window(struct walk *walk)
{
    uint64_t left = walk->log->file_size - walk->offset;

    walk->window_offset = walk->offset;
    walk->window_size = left < WINDOW_SIZE ? left : WINDOW_SIZE;
    if (!walk->error)
        walk->error = evlog_ghc_log_read(walk->log, walk->window, walk->window_size, walk->offset);
    if (walk->error)
        walk->window_size = 0;
}

/* The bytes from the walk's offset on: enough for any record, unless the file ends first. */
static inline struct span look(struct walk *walk)
{
    uint64_t window_end = walk->window_offset + walk->window_size;

    if (walk->offset + GHC_MAX_RECORD > window_end && window_end < walk->log->file_size)
        move_window(walk);

    size_t start = walk->offset - walk->window_offset;

    return (struct span){walk->window + start, walk->window_size - start};
}

static bool skip(struct walk *walk, uint64_t size)
{
    uint64_t left = walk->log->file_size - walk->offset;

    walk->offset += size < left ? size : left;
    return size <= left;
}

static int refuse(struct walk *walk, const char *why)
{
    if (walk->error)
        return walk->error;
    walk->log->refusal = why;
    return -EBADMSG;
}

static int refuse_header(struct walk *walk)
{
    bool cut = walk->log->file_size - walk->offset < strlen("hetehdredatb");

    return refuse(walk, cut ? "is cut off inside its header, so it holds no events"
                            : "has a damaged header");
}

static bool accept_mark(struct walk *walk, const char *mark, size_t size)
{
    struct span bytes = look(walk);

    return bytes.size >= size && memcmp(bytes.data, mark, size) == 0 && skip(walk, size);
}

static bool keep_description(struct ghc_log *log, uint16_t type, struct span text)
{
    struct map_entry *entry = evlog_map_put(&log->descriptions, type, 0);

    if (!entry)
        return false;
    entry->number = log->texts.size;
    buffer_append(&log->texts, text.data,
                  text.size < GHC_MAX_DESCRIPTION ? text.size : GHC_MAX_DESCRIPTION);
    buffer_append(&log->texts, "", 1);
    return !log->texts.failed;
}

static int read_declaration(struct walk *walk)
{
    struct cursor cursor = cursor_over(look(walk));
    const uint8_t *start = cursor.at;
    uint16_t type = (uint16_t)take_big(&cursor, 2);
    uint32_t size = (uint32_t)take_big(&cursor, 2);
    struct span description = take_bytes(&cursor, take_big(&cursor, 4));
    uint64_t extension = take_big(&cursor, 4);

    skip(walk, (uint64_t)(cursor.at - start) + extension);
    if (cursor.failed || type == GHC_END_OF_DATA || walk->log->sizes[type])
        return refuse_header(walk);
    if (!keep_description(walk->log, type, description))
        return -ENOMEM;
    walk->log->sizes[type] = size + 1;
    return accept_mark(walk, "ete", 4) ? 0 : refuse_header(walk);
}

static int read_header(struct walk *walk)
{
    if (!accept_mark(walk, GHC_MAGIC, strlen(GHC_MAGIC)))
        return refuse_header(walk);
    while (accept_mark(walk, "etb", 4)) {
        int error = read_declaration(walk);

        if (error)
            return error;
    }
    return accept_mark(walk, "hetehdredatb", 12) ? 0 : refuse_header(walk);
}

static void note_fault(struct walk *walk, enum evlog_status status)
{
    if (status > walk->log->status) {
        walk->log->status = status;
        walk->log->fault_offset = walk->offset;
    }
}

static void note_program(struct ghc_log *log, struct span path)
{
    const uint8_t *slash = path.size ? memrchr(path.data, '/', path.size) : NULL;
    size_t start = slash ? (size_t)(slash + 1 - path.data) : 0;
    size_t size = path.size - start;

    if (size >= sizeof log->program)
        size = sizeof log->program - 1;
    *put_bytes((uint8_t *)log->program, path.data + start, size) = 0;
}

/* These records come early in time, but often last in the file. */
static void note_process(struct ghc_log *log, const struct ghc_record *record)
{
    struct cursor cursor = cursor_over((struct span){record->payload, record->size});

    take_big(&cursor, 4); /* the capability set */
    if (record->type == GHC_PROCESS_ID) {
        log->pid = (uint32_t)take_big(&cursor, 4);
    } else if (record->type == GHC_PROGRAM_ARGUMENTS) {
        note_program(log, take_terminated(&cursor));
    } else {
        uint64_t seconds = take_big(&cursor, 8);
        uint64_t date_ns = seconds * NS_PER_SECOND + take_big(&cursor, 4);

        if (!cursor.failed && seconds <= UINT32_MAX && date_ns >= (uint64_t)record->time_ns)
            log->start_date_ns = (int64_t)date_ns - record->time_ns;
    }
}

static bool begin_block(struct walk *walk, uint16_t cap, int64_t first_ns)
{
    if (BUFFER_COUNT(&walk->log->blocks, struct ghc_block) == GHC_MAX_BLOCKS)
        walk->error = refuse(walk, "has more than the limit of 4,194,304 blocks");
    else if (cap >= GHC_MAX_CAPS && cap != GHC_GLOBAL)
        walk->error = refuse(walk, "has more than the limit of 1,024 capabilities");
    else if (!(walk->block = BUFFER_PUSH(&walk->log->blocks, struct ghc_block)))
        walk->error = -ENOMEM;
    else
        *walk->block = (struct ghc_block){walk->offset, first_ns, 0, cap, false};
    return !walk->error;
}

static bool begin_marked_block(struct walk *walk, const struct ghc_record *marker, int length)
{
    if (marker->size < BLOCK_MARKER_SIZE || load_big32(marker->payload) < (uint32_t)length) {
        note_fault(walk, EVLOG_DAMAGED);
        return false;
    }
    walk->block_end = walk->offset + load_big32(marker->payload);
    return begin_block(walk, load_big16(marker->payload + 12), marker->time_ns);
}

/* Only its place is kept, since few of a program's many info tables are ever in a heap profile. */
static bool note_info_table(struct walk *walk, const struct ghc_record *record, int length)
{
    struct map_entry *entry =
        evlog_map_put(&walk->log->info_tables, load_big64(record->payload), 0);

    if (entry)
        entry->number = (walk->offset + (uint64_t)length - record->size) << 16 | record->size;
    else
        walk->error = -ENOMEM;
    return entry != NULL;
}

static bool add_record(struct walk *walk, const struct ghc_record *record, int length)
{
    struct ghc_log *log = walk->log;

    if (record->type == GHC_BLOCK_MARKER) {
        if (!begin_marked_block(walk, record, length))
            return false;
    } else if (!walk->block || walk->block->size > UINT32_MAX - GHC_MAX_RECORD) {
        if (!begin_block(walk, walk->block ? walk->block->cap : GHC_GLOBAL, record->time_ns))
            return false;
    }
    if (record->type == GHC_PROCESS_ID || record->type == GHC_PROGRAM_ARGUMENTS ||
        record->type == GHC_WALL_CLOCK)
        note_process(log, record);
    if (record->type == GHC_INFO_TABLE && record->size >= 8 &&
        !note_info_table(walk, record, length))
        return false;
    if (record->time_ns > log->end_ns)
        log->end_ns = record->time_ns;
    walk->block->size += (uint32_t)length;
    walk->offset += (uint64_t)length;
    if (walk->offset == walk->block_end)
        walk->block = NULL;
    return true;
}

/* Returns whether the walk got to the end mark, so that no block is missing. */
static bool read_records(struct walk *walk)
{
    for (;;) {
        struct span bytes = look(walk);
        struct ghc_record record = {0};
        int length = ghc_parse_record(walk->log, bytes.data, bytes.size, &record);
        uint64_t room = walk->offset < walk->block_end ? walk->block_end - walk->offset : 0;

        if (length > 0 && (!room || (uint64_t)length <= room)) {
            if (!add_record(walk, &record, length))
                return false;
        } else if (length == 0) {
            note_fault(walk, EVLOG_TRUNCATED);
            return false;
        } else if (load_big16(bytes.data) == GHC_END_OF_DATA && room <= 2) {
            walk->offset += 2;
            if (walk->offset < walk->log->file_size)
                note_fault(walk, EVLOG_DAMAGED);
            return true;
        } else {
            /* Records have no checksum or mark to find: only a block's size leads past damage. */
            note_fault(walk, EVLOG_DAMAGED);
            if (!room || !skip(walk, room))
                return false;
            walk->block->gap_follows = true;
            walk->block = NULL;
        }
    }
}

static int compare_blocks(const void *left, const void *right)
{
    const struct ghc_block *a = left;
    const struct ghc_block *b = right;

    if (a->cap != b->cap)
        return a->cap < b->cap ? -1 : 1;
    if (a->first_ns != b->first_ns)
        return a->first_ns < b->first_ns ? -1 : 1;
    return a->offset < b->offset ? -1 : 1;
}

/* Each capability flushes its own buffer, so a log that stops early lacks the end of every one. */
static void sort_blocks(struct ghc_log *log, bool stops_early)
{
    struct ghc_block *blocks = BUFFER_ITEMS(&log->blocks, struct ghc_block);
    size_t count = BUFFER_COUNT(&log->blocks, struct ghc_block);

    if (count)
        qsort(blocks, count, sizeof *blocks, compare_blocks);
    for (size_t i = 0; stops_early && i < count; i++)
        if (i + 1 == count || blocks[i + 1].cap != blocks[i].cap)
            blocks[i].gap_follows = true;
}

int evlog_ghc_log_open(struct ghc_log *log, int fd, uint64_t file_size)
{
    struct walk walk = {.log = log,
                        .window = malloc(file_size < WINDOW_SIZE ? file_size : WINDOW_SIZE)};

    log->fd = fd;
    log->file_size = file_size;
    log->start_date_ns = EVLOG_UNKNOWN;
    log->sizes = calloc(GHC_TYPES, sizeof *log->sizes);

    int error = walk.window && log->sizes ? read_header(&walk) : -ENOMEM;

    if (!error) {
        sort_blocks(log, !read_records(&walk));
        error = walk.error;
    }
    free(walk.window);
    return error;
}

void evlog_ghc_log_close(struct ghc_log *log)
{
    free(log->sizes);
    evlog_map_free(&log->descriptions);
    evlog_map_free(&log->info_tables);
    evlog_buffer_free(&log->texts);
    evlog_buffer_free(&log->blocks);
}

const char *evlog_ghc_log_description(const struct ghc_log *log, uint16_t type)
{
    return log->texts.data + map_find(&log->descriptions, type, 0)->number;
}
