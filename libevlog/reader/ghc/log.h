/*
 * The container of a GHC eventlog: a header that declares each event type's size, then big-endian
 * records in blocks, each of one capability. Nothing here knows what the records mean.
 */
#ifndef EVLOG_READER_GHC_LOG_H
#define EVLOG_READER_GHC_LOG_H

#include "base/buffer.h"
#include "base/bytes.h"
#include "base/map.h"

#include <evlog/reader.h>

#define GHC_MAGIC "hdrbhetb"
#define GHC_TYPES 65536
#define GHC_END_OF_DATA 0xffff /* in place of a type */
#define GHC_VARIABLE 0xffff    /* in place of a size: a 16-bit length comes first */
#define GHC_GLOBAL 0xffff      /* in place of a capability */
#define GHC_RECORD_HEAD 10     /* u16 type, u64 time */
#define GHC_MAX_RECORD (GHC_RECORD_HEAD + 2 + UINT16_MAX)
#define GHC_MAX_TIME (INT64_C(1) << 60)
#define GHC_MAX_CAPS 1024
#define GHC_MAX_BLOCKS (4 << 20)
#define GHC_MAX_DESCRIPTION 200

/* The types that need more than a row in the table of types.c. */
enum ghc_type {
    GHC_RUN_THREAD = 1,
    GHC_STOP_THREAD = 2,
    GHC_MIGRATE_THREAD = 4,
    GHC_BLOCK_MARKER = 18,
    GHC_USER_MESSAGE = 19,
    GHC_PROGRAM_INVOCATION = 24,
    GHC_PROGRAM_ARGUMENTS = 30,
    GHC_PROGRAM_ENVIRONMENT = 31,
    GHC_PROCESS_ID = 32,
    GHC_WALL_CLOCK = 43,
    GHC_THREAD_LABEL = 44,
    GHC_HEAP_ALLOCATED = 49,
    GHC_USER_MARKER = 58,
    GHC_COST_CENTRE = 161,
    GHC_HEAP_SAMPLE_STACK = 163,
    GHC_HEAP_SAMPLE_LABEL = 164,
    GHC_TIME_SAMPLE = 167,
    GHC_TIME_PROFILE = 168,
    GHC_INFO_TABLE = 169,
    GHC_USER_BINARY = 181,

    /* No record has this type, so it can stand for the place where some are missing. */
    GHC_GAP = GHC_END_OF_DATA
};

struct ghc_record {
    int64_t time_ns;
    const uint8_t *payload;
    uint16_t size;
    uint16_t type;
};

/* Whole records of one capability that lie together in the file. */
struct ghc_block {
    uint64_t offset;
    int64_t first_ns;
    uint32_t size;
    uint16_t cap;
    bool gap_follows; /* the capability wrote records after these that cannot be read */
};

struct ghc_log {
    int fd;
    uint64_t file_size;

    uint32_t *sizes;         /* by type: the declared size plus one, or 0 if not declared */
    struct map descriptions; /* from a type to the offset of its text in `texts` */
    struct buffer texts;
    struct buffer blocks; /* of struct ghc_block, by capability and then by time */

    /* From an info table's address to its record's payload: the offset, times 65536, plus the size.
     */
    struct map info_tables;

    int64_t end_ns;
    int64_t start_date_ns; /* or EVLOG_UNKNOWN */
    uint32_t pid;          /* or 0 */
    char program[256];     /* or empty */

    enum evlog_status status;
    uint64_t fault_offset; /* of the first byte that was not read, unless complete */
    const char *refusal;   /* why the open failed, if the file's content is the cause */
};

/*
 * Reads the header and walks every record once, to find the blocks and what a reader must know at
 * the start. `log` is zeroed, and must be closed also after a failure. Returns 0 or an errno.
 */
int evlog_ghc_log_open(struct ghc_log *log, int fd, uint64_t file_size);
void evlog_ghc_log_close(struct ghc_log *log);

/* What the header calls a declared type. */
const char *evlog_ghc_log_description(const struct ghc_log *log, uint16_t type);

/* Reads all `size` bytes. Returns 0, or -ESTALE if the file has shrunk, or another errno. */
int evlog_ghc_log_read(const struct ghc_log *log, void *to, size_t size, uint64_t offset);

static inline uint16_t load_big16(const uint8_t *from)
{
    return (uint16_t)(from[0] << 8 | from[1]);
}

static inline uint32_t load_big32(const uint8_t *from)
{
    return __builtin_bswap32(load32(from));
}

static inline uint64_t load_big64(const uint8_t *from)
{
    return __builtin_bswap64(load64(from));
}

static inline uint64_t take_big(struct cursor *cursor, size_t size)
{
    return __builtin_bswap64(take_fixed(cursor, size)) >> (64 - 8 * size);
}

/* Takes text up to a NUL, or else the rest. */
static inline struct span take_terminated(struct cursor *cursor)
{
    const uint8_t *nul = cursor_left(cursor) ? memchr(cursor->at, 0, cursor_left(cursor)) : NULL;
    struct span text = take_bytes(cursor, nul ? (size_t)(nul - cursor->at) : cursor_left(cursor));

    take_bytes(cursor, nul != NULL);
    return text;
}

/* Returns the length of the record at `at`, 0 if it is longer than `left`, or -1 if it is none. */
static inline int ghc_parse_record(const struct ghc_log *log, const uint8_t *at, size_t left,
                                   struct ghc_record *record)
{
    if (left < 2)
        return 0;

    uint16_t type = load_big16(at);
    uint32_t size = log->sizes[type];
    uint32_t head = GHC_RECORD_HEAD;

    if (!size--)
        return -1;
    if (size == GHC_VARIABLE) {
        head += 2;
        if (left < head)
            return 0;
        size = load_big16(at + GHC_RECORD_HEAD);
    }
    if (left < head + size)
        return 0;

    uint64_t time = load_big64(at + 2);

    if (time > GHC_MAX_TIME)
        return -1;
    *record = (struct ghc_record){(int64_t)time, at + head, (uint16_t)size, type};
    return (int)(head + size);
}

#endif
