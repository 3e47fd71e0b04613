/*
 * Builds traces from rows with given times: a tick is a nanosecond. Its memory is bounded however
 * many streams are open. A failure shows as the output's `error`.
 */
#ifndef EVLOG_TOOLS_CONVERT_BUILDER_H
#define EVLOG_TOOLS_CONVERT_BUILDER_H

#include "common/output.h"
#include "convert/frame_list.h"
#include "format/block.h"

struct builder {
    struct output *output;
    struct block_encoder *encoder;
    struct built_stream *streams; /* the open ones */
    size_t pending;               /* bytes of rows that they hold */
};

struct built_trace {
    uint64_t id;
    struct trace_info info; /* the caller brings it up to date before builder_end_trace() */
    struct buffer names;    /* of struct block_name; id 1 is the first */
    uint64_t stream_count;
    const struct frame_list *frames; /* that its rows use, or NULL */
};

/* What holds between two rows of a stream, and so what a block must say of its start. */
struct stream_state {
    int64_t time_ns;
    uint64_t position;
    struct buffer open_phases; /* as in struct block_input */
    uint64_t losses[LOSS_REASONS];
    uint8_t name[MAX_THREAD_NAME_SIZE];
    size_t name_size;
};

struct built_stream {
    struct built_stream *next;
    struct built_stream **link; /* what points at this one */
    struct built_trace *trace;
    uint64_t number;
    uint32_t tid;
    int64_t start_date_ns; /* the trace's, unless the caller has a later reading */

    struct buffer rows;
    bool is_marked;             /* the last of them is a ROW_MARK */
    struct stream_state before; /* the rows */
    struct stream_state after;
};

/* `level` is zstd's. Returns false if there is no memory. */
bool builder_init(struct builder *builder, struct output *output, int level);

/* Discards the streams that are still open. */
void builder_free(struct builder *builder);

/* The caller has set `id` and `info`, and zeroed the rest. Several traces may be open at once. */
void builder_start_trace(struct builder *builder, struct built_trace *trace);

void builder_add_switch(struct builder *builder, const struct built_trace *trace,
                        const struct switch_info *info);

/* Its streams have ended. */
void builder_end_trace(struct builder *builder, struct built_trace *trace);

/* Returns a new id, or 0 on failure. The name's bytes must last until the trace has ended. */
uint32_t builder_add_name(struct builder *builder, struct built_trace *trace,
                          struct block_name name);

/* A tid of 0 gives the stream for losses of no thread. Returns NULL on failure. */
struct built_stream *builder_start_stream(struct builder *builder, struct built_trace *trace,
                                          uint32_t tid, struct span name, int64_t time_ns);

/* A time before the stream's last one is taken as that one. */
void builder_add_row(struct builder *builder, struct built_stream *stream, int64_t time_ns,
                     uint32_t tag, struct span payload);

/* Events that the writer dropped. */
void builder_add_loss(struct builder *builder, struct built_stream *stream, int64_t time_ns,
                      enum loss_reason reason, uint64_t count);

/* Leaves a hole in the stream's positions, as a damaged block does. */
void builder_add_gap(struct builder *builder, struct built_stream *stream, int64_t time_ns);

/* Ends the stream's block here. */
void builder_flush(struct builder *builder, struct built_stream *stream);

/* Frees the stream. Unless `finished`, its thread was still there when the trace stopped. */
void builder_end_stream(struct builder *builder, struct built_stream *stream, int64_t time_ns,
                        bool finished);

#endif
