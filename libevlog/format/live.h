/*
 * The live file: the buffers of an open trace, mapped by its writer. It is a series of chunks, of
 * which the first is the file's header. The writer lays these structs over its own mapping; a
 * reader decodes the fields at their offsets.
 *
 * The writer fills a chunk in before it sets `type`, and clears `type` before it reuses the chunk.
 * So a copy of a chunk's first `used` bytes is sound if `type`, `stream` and `position` are the
 * same before and after the copy. A chunk is reused only once its rows are in the trace or counted
 * as lost, so a reader that copies the chunks first and reads the trace second misses nothing.
 */
#ifndef EVLOG_FORMAT_LIVE_H
#define EVLOG_FORMAT_LIVE_H

#include "format/block.h"
#include "format/layout.h"

#include <stdatomic.h>

#define LIVE_SUFFIX ".live"
#define LIVE_MAGIC "evl-live"
#define LIVE_MAGIC_SIZE 8

#define CHUNK_SMALL (32 << 10)
#define CHUNK_LARGE BLOCK_MAX_ROW_BYTES
#define CHUNK_HEADER_SIZE 256

/* The file could not grow, so some buffers were in private memory and a crash lost them. */
#define LIVE_PARTIAL 1

/* Takes the first CHUNK_SMALL bytes. */
struct live_header {
    char magic[LIVE_MAGIC_SIZE];
    uint32_t version;
    uint32_t pid;
    uint64_t trace_id;
    _Atomic int64_t start_date_ns; /* the date of time 0, by the latest reading */
    _Atomic uint64_t anchor_count; /* ever made; the newest MAX_ANCHORS - 1 are sound */
    _Atomic uint32_t flags;
    uint8_t reserved[20];
    struct anchor anchors[MAX_ANCHORS]; /* anchor n is at n % MAX_ANCHORS */
};

enum chunk_type {
    CHUNK_FREE,
    CHUNK_ROWS, /* the header, `open_count` open phases, then rows up to `used` */
    CHUNK_NAMES /* the header, then name entries up to `used`; only type, size and used are set */
};

/*
 * A name entry is a u32 id; the u16 sizes of the text, the layout and the file; a u16 level and a
 * u32 line; then the text, the layout and the file. In version 1 it has no file, level or line. Of
 * two entries with one id, the one with a layout holds.
 */
#define NAME_ENTRY_HEAD_SIZE 16
#define MAX_NAME_ENTRY_SIZE \
    (NAME_ENTRY_HEAD_SIZE + MAX_NAME_SIZE + MAX_LAYOUT_SIZE + MAX_SOURCE_FILE_SIZE)

static inline size_t name_entry_size(const struct block_name *name)
{
    return NAME_ENTRY_HEAD_SIZE + name->text.size + name->layout.size + name->file.size;
}

/* Writes name_entry_size() bytes, and returns the place after them. */
uint8_t *evlog_name_entry_put(uint8_t *to, uint32_t id, const struct block_name *name);

/*
 * Parses an entry of a live file of that version. The name's spans point into the cursor's bytes.
 * Returns false if the entry is not sound.
 */
bool evlog_name_entry_take(struct cursor *cursor, unsigned version, uint32_t *id,
                           struct block_name *name);

/*
 * An entry whose id has this bit is a frame of a stack. The id is followed by the caller's id and
 * the id of the name whose text spells the module, or 0, each as a u32; and then by a u64 address.
 */
#define FRAME_ENTRY_BIT (1U << 31)
#define FRAME_ENTRY_SIZE 20
#define MAX_PROCESS_FRAME_ID ((1 << 20) - 1)

struct frame_entry {
    uint64_t address;
    uint32_t caller;
    uint32_t module;
};

uint8_t *evlog_frame_entry_put(uint8_t *to, uint32_t id, const struct frame_entry *frame);

/* Returns false, and takes nothing, unless a sound entry of a frame comes next. */
bool evlog_frame_entry_take(struct cursor *cursor, uint32_t *id, struct frame_entry *frame);

/* Looks the module up. Returns false if `find_name` does. */
bool evlog_frame_entry_resolve(struct frame_entry entry,
                               bool (*find_name)(void *, uint32_t, struct block_name *),
                               void *context, struct block_frame *frame);

struct chunk_losses {
    _Atomic uint64_t total;
    uint64_t reported; /* by blocks in the trace */
};

/*
 * Dropped events and the `seen` fields are current in a stream's chunk of the highest position.
 * Failed writes and what is reported are current in its chunk of the lowest.
 */
struct chunk_header {
    _Atomic uint32_t type;
    uint32_t size;         /* CHUNK_SMALL or CHUNK_LARGE; 0, as in new space, means CHUNK_SMALL */
    _Atomic uint32_t used; /* offset of the end of the last whole row or entry */
    uint32_t settled;      /* rows before this offset are in the trace or counted as lost */
    uint64_t stream;
    uint64_t position; /* of the chunk's first row */
    uint64_t tick;     /* from which the first row's delta counts */
    uint32_t tid;
    uint32_t open_count;
    uint64_t seen_tick; /* as in struct block_input */
    int64_t seen_cpu_ns;
    char thread_name[MAX_THREAD_NAME_SIZE + 1]; /* before the first row; padded with NULs */
    struct chunk_losses losses[LOSS_REASONS];
    _Atomic uint64_t loss_tick; /* when the latest run of dropped events began */
    uint64_t write_loss_tick;   /* when the first row of an unreported failed write happened */
};

_Static_assert(sizeof(struct chunk_header) == CHUNK_HEADER_SIZE, "the spec gives these offsets");
_Static_assert(offsetof(struct live_header, anchors) == 64, "the spec gives these offsets");

/*
 * Fills in what a chunk of rows says about the block of its rows from `settled` to `used`: the
 * state, the rows, and the tid, stream, start and end. `chunk` is a copy or otherwise holds still.
 * With `newest`, it adds the losses after the rows and the `seen` fields. After an unreported
 * failed write `start` is 0, since the block accounts for all that the trace lacks before it.
 * Returns false if the header is not sound.
 */
bool evlog_chunk_describe(struct span chunk, bool newest, struct block_input *input);

#endif
