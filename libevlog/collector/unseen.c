/*
 * Says in a trace what could not be recorded. Each reason is a mark in a stream of its own, so it
 * breaks no thread's phases, and it takes the same way to the file as any row.
 */
#include "base/pages.h"
#include "collector/state.h"

#include <stdio.h>

/* Above the numbers that a process gives its streams. */
#define FIRST_UNSEEN_STREAM ((uint64_t)1 << 40)

struct unseen_chunk {
    struct chunk_header header;
    uint64_t row[2];
    char why[1024];
};

bool evlog_unseen_add(struct source *source, const char *why)
{
    struct unseen_chunk *chunk = evlog_pages_new(sizeof *chunk);
    struct notice notice = {.stream = FIRST_UNSEEN_STREAM + source->unseen_count++,
                            .tid = source->access.trace->info.pid,
                            .rows_start = CHUNK_HEADER_SIZE,
                            .thread_flags = THREAD_NAMED | THREAD_GONE};

    if (!chunk)
        return false;
    snprintf(chunk->why, sizeof chunk->why, "%s", why);
    snprintf(chunk->header.thread_name, sizeof chunk->header.thread_name, "%.*s",
             MAX_THREAD_NAME_SIZE, source->access.trace->program);
    chunk->header.stream = notice.stream;
    chunk->header.tick = evlog_clock_update(&source->collector->clock, true);
    chunk->header.used = offsetof(struct unseen_chunk, why);
    chunk->header.type = CHUNK_ROWS;
    chunk->row[0] = row_head(row_tag(ROW_MARK, 1), sizeof chunk->row[1], 0);
    chunk->row[1] = MARK_MISSING | MARK_UNSEEN;

    struct collected_stream *stream = evlog_intake_stream(source, &notice, &chunk->header);
    if (!stream) {
        evlog_pages_free(chunk, sizeof *chunk);
        return false;
    }
    stream->newest->unseen = chunk->why;
    stream->is_ending = true;
    evlog_stream_enqueue(stream);
    return true;
}

void evlog_unseen_free(struct collected_chunk *chunk)
{
    evlog_pages_free(chunk->header, sizeof(struct unseen_chunk));
}
