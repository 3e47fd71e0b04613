/*
 * Turns the chunks of a live file into ordinary blocks, with no allocator. The reader does this to
 * show a trace's newest events, and the writer to fold a dead process's live file into its trace.
 * The file is untrusted, and its writer may be at work.
 */
#ifndef EVLOG_TRACEFILE_LIVE_BLOCKS_H
#define EVLOG_TRACEFILE_LIVE_BLOCKS_H

#include "base/page_array.h"
#include "format/live.h"

/* Each block repeats the names that it uses, so the blocks may be this much larger than the file.
 */
#define LIVE_MAX_GROWTH (64 << 20)

/* A chunk of rows. */
struct live_chunk {
    uint64_t offset;
    uint64_t stream;
    uint64_t position;
};

struct live_blocks {
    int fd; /* the caller's */
    uint64_t trace_id;
    uint32_t pid;
    uint32_t version;
    bool in_use;  /* by its writer, so that what looks wrong was only caught while it changed */
    bool damaged; /* something has been left out */

    uint64_t size;            /* of the file's chunks */
    struct page_array chunks; /* of struct live_chunk, in order of stream and position */

    /* The rest is private. */
    struct page_array name_chunks;
    struct page_array name_bytes;
    struct page_array name_places; /* for each id, 1 more than its entry's offset in those bytes */
    struct page_array frames;      /* of struct live_frame, by id */
    struct live_scratch *scratch;
};

static inline size_t live_chunk_count(const struct live_blocks *live)
{
    return live->chunks.size / sizeof(struct live_chunk);
}

static inline const struct live_chunk *live_chunk_at(const struct live_blocks *live, size_t index)
{
    return (const struct live_chunk *)live->chunks.data + index;
}

/* Returns 0, -EBADMSG for no sound header, or -EPROTONOSUPPORT for an unknown version. */
int evlog_live_blocks_open(struct live_blocks *live, int fd);

/* Lists the chunks and reads the names as they are now. Returns 0 or -ENOMEM. */
int evlog_live_blocks_list(struct live_blocks *live, bool in_use);

/* The index of the stream's first chunk, or the count of chunks if it has none. */
size_t evlog_live_blocks_find(const struct live_blocks *live, uint64_t stream);

/*
 * Encodes a listed chunk, unless its rows end before the position `least_end`. Returns 1 with a
 * block, which is valid until the next call; 0 if the chunk gives none; or -ENOMEM.
 */
int evlog_live_blocks_encode(struct live_blocks *live, size_t index, uint64_t least_end,
                             struct block_output *output);

/* Whether the header says that some of the writer's buffers were not in the file. */
bool evlog_live_blocks_is_partial(const struct live_blocks *live);

/* Frees what only encoding needs, until the next listing. */
void evlog_live_blocks_rest(struct live_blocks *live);

void evlog_live_blocks_free(struct live_blocks *live);

#endif
