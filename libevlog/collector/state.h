/*
 * What the files of this folder share. The collector's lock guards all of it, unless a field says
 * otherwise. The output has a lock of its own, and no thread holds both.
 *
 * intake.c follows the notices of each process, and keeps a private record of its streams and
 * chunks. jobs.c lets a worker claim the next rows. The worker encodes them with no lock, so that
 * several can serve one stream at once (encoding.c). It then waits for the stream's earlier jobs,
 * writes the block, and settles what came of that (commit.c).
 */
#ifndef EVLOG_COLLECTOR_STATE_H
#define EVLOG_COLLECTOR_STATE_H

#include "base/slab.h"
#include "collector/clock.h"
#include "collector/collector.h"
#include "collector/cpu_curve.h"

#define STREAM_BUCKETS 256

/* Offsets count from the start of the chunk. */
struct collected_chunk {
    struct collected_chunk *next;
    struct chunk_header *header; /* the process can change these bytes at any time */
    const char *unseen;          /* if the collector made the chunk itself: the name of its mark */
    uint64_t position;           /* of its first row */
    uint32_t number;             /* as in the notice; for a chunk to return, with RETURN_KEPT */
    uint32_t size;
    uint32_t rows_start;
    uint32_t rows_end; /* known once the stream has a later chunk */
    uint32_t claimed;  /* rows before this are in a job, or have been */
    uint32_t settled;  /* rows before this are in the trace, or counted as lost */
    unsigned jobs;     /* that are not settled */
    bool is_spoilt;    /* some of its rows were malformed, so those after them have no time */
};

struct collected_stream {
    struct collected_stream *next; /* of its source */
    struct collected_stream *previous;
    struct collected_stream *next_in_bucket;
    struct collected_stream *next_queued;
    struct collected_stream *previous_queued;
    struct source *source;
    uint64_t id;
    uint32_t tid;
    unsigned thread_flags;
    char thread_name[MAX_THREAD_NAME_SIZE + 1]; /* as in its latest block */

    struct collected_chunk *oldest;
    struct collected_chunk *unclaimed; /* the oldest that may have rows to claim */
    struct collected_chunk *newest;    /* the one that its thread holds */
    uint64_t backlog;                  /* the bytes of all but that one */

    bool is_queued;
    bool is_ending;      /* its last block is due */
    bool is_written_off; /* its process has been told that it is done with, though it is not */
    bool is_flush_due;
    uint64_t flush_position;
    uint64_t jobs_claimed;
    uint64_t jobs_settled;

    uint64_t written; /* the position that its blocks in the trace have reached */
    bool has_gap;     /* rows after that were destroyed, and cannot even be counted */
    uint64_t reported[LOSS_REASONS];
    uint64_t lost_writes;
    uint64_t write_loss_tick;

    struct cpu_curve cpu;
    uint64_t sampled_position; /* that its rows had reached at the curve's latest sample */
    struct cpu_sample bend;    /* to be written after those rows, unless its tick is 0 */
    uint64_t bend_position;
    int64_t run_delay_base_ns; /* what it had waited for a core before the trace began */
    int64_t run_delay_ns;
    int64_t written_run_delay_ns;
};

struct source {
    struct source *next;
    struct collector *collector;
    struct source_access access;
    uint32_t number;      /* counts from 1 */
    struct anchor origin; /* the trace's time 0, on the collector's clock */

    uint32_t notices_taken;
    uint32_t returns_posted;
    struct collected_chunk *unreturned; /* for which the ring had no room */
    struct collected_chunk *unreturned_end;
    uint64_t chunk_bytes; /* of all that it has been given and not returned */
    uint64_t backlog;

    struct collected_stream *streams; /* oldest first, which makes a shared record smaller */
    struct collected_stream *streams_end;
    struct collected_stream *strays; /* stream 0 */
    unsigned stream_count;
    uint64_t unseen_count;

    bool has_begun; /* the output's lock guards this */
    bool is_closing;
    bool is_gone; /* the process, or the program that it ran, has ended */
    bool has_crashed;
    bool is_finishing;  /* a worker is writing its end */
    bool lacks_a_block; /* a stream's last block could not be written, so the trace gets no end */

    bool wants_flush;
    unsigned flush_streams; /* that the flush in progress still waits for */
    uint32_t flush_asked;   /* the request that it answers */
    uint64_t flushes_begun;
    uint64_t flushes_ended;
    uint64_t flush_owed; /* the one that evlog_collector_flush() waits for */

    uint32_t switches_taken;
    bool has_switch;   /* in the next two, which is still to be written */
    bool is_switching; /* a worker is writing one */
    int64_t switch_ns;
    struct rules next_rules;

    _Atomic int64_t cpu_ns; /* the process's CPU clock, at `cpu_tick` */
    uint64_t cpu_tick;
    bool was_busy;

    struct collected_stream *buckets[STREAM_BUCKETS];
};

/* For spreading.c. */
struct spreading {
    bool is_on;
    int64_t filter_count;              /* of seccomp, at the start */
    uint32_t worker_cpus[MAX_WORKERS]; /* of those that have a job, as current_cpu() gives them */
    cpu_set_t used;                    /* the CPUs on which a job has begun */
    int64_t moved_ns;
    int64_t rest_ns; /* until the next move */

    /* The worker that is on its way to another CPU, or 0. The rest stays as it is meanwhile. */
    pid_t mover;
    uint32_t origin;
    cpu_set_t allowed;
    cpu_set_t better;
};

struct collector {
    struct collector_setup setup;
    struct mutex mutex;
    struct mutex output_mutex;
    struct condition settled; /* a job has been */

    struct source *sources;
    uint32_t source_count;          /* ever added */
    struct rules rules;             /* with which a new source starts */
    struct collected_stream *queue; /* of the streams that may have a job */
    struct collected_stream *queue_end;
    struct slab chunk_records;
    struct slab stream_records;
    struct slab source_records;
    struct job *parked_jobs;
    struct job *spare_jobs;
    unsigned extra_job_count; /* those two, and the parked ones that are being written */
    struct block_encoder *spare_encoder;
    struct spreading spreading;

    void (*due_use)(struct output *output, void *context); /* for the next free worker, or NULL */
    void *due_context;

    bool has_seen_crash; /* the output's lock guards this */
    bool is_stopping;
    bool is_tending_due;
    bool is_adding_worker;
    unsigned worker_count;
    uint64_t ticks;
    int64_t busy_at_ns; /* when a process last had work */
    int64_t sample_at_ns;
    int64_t flush_at_ns;
    int64_t look_at_ns;
    int level_drop; /* how far below the usual zstd level it compresses, to keep up */
    int64_t level_changed_ns;
    int64_t encoding_ns; /* the time that workers have lately spent on each of the two */
    int64_t writing_ns;
    struct collector_outcome outcome;
    struct trace_clock_state clock;
};

static inline uint64_t position_at(const struct collected_chunk *chunk, uint32_t offset)
{
    return chunk->position + offset - chunk->rows_start;
}

/* The end of the rows that the chunk's thread has published, whatever its header holds. */
static inline uint32_t published_end(const struct collected_chunk *chunk)
{
    /* Pairs with the store in row_publish(). */
    uint32_t used = atomic_load_explicit(&chunk->header->used, memory_order_acquire);

    if (chunk->next)
        used = chunk->rows_end;
    return used > chunk->claimed && used <= chunk->size ? used : chunk->claimed;
}

static inline uint64_t published_position(const struct collected_stream *stream)
{
    return position_at(stream->newest, published_end(stream->newest));
}

/* Whether the header is still that of the stream's chunk. Someone may have emptied the file. */
static inline bool has_own_header(const struct collected_stream *stream,
                                  const struct collected_chunk *chunk)
{
    return chunk->header->type == CHUNK_ROWS && chunk->header->stream == stream->id &&
           chunk->header->position == chunk->position;
}

/* intake.c */

/* Follows the process's new notices and requests. */
void evlog_intake(struct source *source);

/* Starts a stream with its first chunk. Returns NULL if there is no memory. */
struct collected_stream *evlog_intake_stream(struct source *source, const struct notice *notice,
                                             struct chunk_header *header);

/* Makes the last block of every stream due. */
void evlog_intake_close(struct source *source, bool still_runs);

/* Hands a chunk back to the process, or only tells it RETURN_KEPT. */
void evlog_intake_return(struct source *source, struct collected_chunk *chunk);
void evlog_intake_write_off(struct collected_stream *stream);

/* Forgets a stream that has only its newest chunk left, and returns that if its thread is gone. */
void evlog_intake_forget(struct collected_stream *stream, bool keeps_chunk);

/* flush.c */

/* Whether it has rows or losses that are in no block and no job. */
bool evlog_stream_is_dirty(const struct collected_stream *stream);

/* Begins the flush that the process or the timer has asked for, unless one is in progress. */
void evlog_flush_begin(struct source *source, uint32_t asked);
void evlog_flush_note_done(struct collected_stream *stream);

/* jobs.c */
void evlog_stream_enqueue(struct collected_stream *stream);

/* Takes it out of the queue, if it is there. */
void evlog_stream_dequeue(struct collected_stream *stream);

/* sampling.c */

/* Notes in its chunk that the thread is still there, and how much CPU time it has used. */
void evlog_stream_observe(struct collected_stream *stream);

/* Reads the clocks of the process and of those threads that are due, or with `looks` of more. */
void evlog_sample(struct source *source, uint64_t tick, bool looks);

/* Takes the figures that a new stream's later ones count from. */
void evlog_sample_first(struct collected_stream *stream);

/* The thread's name in the OS. It needs no lock. Returns false if it is not known. */
bool evlog_sample_name(const struct source *source, uint32_t tid,
                       char name[MAX_THREAD_NAME_SIZE + 1]);

/* steering.c */

/* Takes the switch that the process has posted, if there is one. */
void evlog_switch_take(struct source *source);

/* Writes the switch that the source has. It lets go of the lock meanwhile. */
void evlog_switch_write(struct source *source);

/* unseen.c */
bool evlog_unseen_add(struct source *source, const char *why);
void evlog_unseen_free(struct collected_chunk *chunk);

#endif
