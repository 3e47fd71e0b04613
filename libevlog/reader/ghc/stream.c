#include "reader/ghc/stream.h"

#include <errno.h>

#define CHUNK_SIZE (16 << 10)

/* Moves the unsettled records to the front, and their payloads to the other buffer. */
static bool carry_over(struct ghc_stream *stream, size_t room_after)
{
    struct ghc_record *records = BUFFER_ITEMS(&stream->records, struct ghc_record);
    size_t count = BUFFER_COUNT(&stream->records, struct ghc_record) - stream->settled;
    struct buffer bytes = stream->bytes[1];
    size_t size = room_after;

    for (size_t i = 0; i < count; i++)
        size += records[stream->settled + i].size;
    bytes.size = 0;
    if (!buffer_reserve(&bytes, size))
        return false;
    for (size_t i = 0; i < count; i++) {
        struct ghc_record record = records[stream->settled + i];

        records[i] = record;
        records[i].payload = (const uint8_t *)bytes.data + bytes.size;
        buffer_append(&bytes, record.payload, record.size);
    }
    stream->records.size = count * sizeof *records;
    stream->next = stream->settled = 0;
    stream->bytes[1] = stream->bytes[0];
    stream->bytes[0] = bytes;
    return true;
}

/* The caller has made room. Records of one time keep their order. */
static inline void insert(struct ghc_stream *stream, struct ghc_record record)
{
    struct ghc_record *records = BUFFER_ITEMS(&stream->records, struct ghc_record);
    size_t place = BUFFER_COUNT(&stream->records, struct ghc_record);

    stream->records.size += sizeof record;
    if (record.time_ns >= stream->latest_ns) {
        stream->latest_ns = record.time_ns;
    } else {
        size_t first = place > GHC_REORDER ? place - GHC_REORDER : 0;

        for (; place > first && records[place - 1].time_ns > record.time_ns; place--)
            records[place] = records[place - 1];
    }
    records[place] = record;
}

/* Reads up to `most` bytes of the current block and adds the whole records among them. */
static int read_chunk(struct ghc_stream *stream, size_t most)
{
    const struct ghc_block *block = stream->block;
    size_t size = block->size - stream->block_done < most ? block->size - stream->block_done : most;
    size_t most_records = size / GHC_RECORD_HEAD + 1;

    if (!carry_over(stream, size) ||
        !buffer_reserve(&stream->records, most_records * sizeof(struct ghc_record)))
        return -ENOMEM;

    uint8_t *chunk = (uint8_t *)stream->bytes[0].data + stream->bytes[0].size;
    int error = evlog_ghc_log_read(stream->log, chunk, size, block->offset + stream->block_done);
    struct ghc_record record;
    size_t used = 0;
    int length;

    if (error)
        return error;
    while ((length = ghc_parse_record(stream->log, chunk + used, size - used, &record)) > 0) {
        insert(stream, record);
        used += (size_t)length;
    }
    stream->block_done += (uint32_t)used;
    if (stream->block_done == block->size) {
        if (block->gap_follows)
            insert(stream, (struct ghc_record){stream->latest_ns, chunk, 0, GHC_GAP});
        stream->block++;
        stream->block_done = 0;
    }
    return (int)used;
}

int evlog_ghc_stream_refill(struct ghc_stream *stream)
{
    while (stream->next == stream->settled && stream->block < stream->blocks_end) {
        int used = read_chunk(stream, CHUNK_SIZE);

        if (!used)
            used = read_chunk(stream, GHC_MAX_RECORD);
        if (used <= 0)
            return used ? used : -ESTALE; /* the open found whole records here */

        size_t count = BUFFER_COUNT(&stream->records, struct ghc_record);
        size_t held = stream->block < stream->blocks_end ? GHC_REORDER : 0;

        stream->settled = count > held ? count - held : 0;
    }
    return 0;
}

void evlog_ghc_stream_free(struct ghc_stream *stream)
{
    evlog_buffer_free(&stream->records);
    evlog_buffer_free(&stream->bytes[0]);
    evlog_buffer_free(&stream->bytes[1]);
}
