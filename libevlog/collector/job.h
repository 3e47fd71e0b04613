/*
 * A job is what a worker writes in one go: one full chunk, or the few rows that each of several
 * quiet streams of one process has for a flush.
 */
#ifndef EVLOG_COLLECTOR_JOB_H
#define EVLOG_COLLECTOR_JOB_H

#include "collector/state.h"

#define MAX_PIECES 128

/* The rows of one stream in a job. */
struct piece {
    struct collected_stream *stream;
    struct collected_chunk *chunk;
    uint64_t turn; /* among the stream's jobs */
    uint32_t from; /* offsets in the chunk */
    uint32_t to;
    bool is_newest;               /* the chunk is the one that the thread holds */
    bool is_last;                 /* the stream ends here */
    bool flushes;                 /* a flush was due before the job was claimed */
    bool asks_name;               /* the thread's name in the OS counts, and may have changed */
    bool is_damaged;              /* the chunk has been emptied, and any rows came after that */
    bool is_void;                 /* its bytes have been destroyed, and it gives no block */
    int error;                    /* of its encoding or its write */
    uint64_t drops[LOSS_REASONS]; /* the thread's totals, from before `to` was read */
    char thread_name[MAX_THREAD_NAME_SIZE + 1];
};

static inline bool piece_has_its_turn(const struct piece *piece)
{
    return piece->stream->jobs_settled == piece->turn;
}

#define KNOWN_PAIRS 64

/* The phases that are open at a row, for slow_phases.c. */
struct phase_watch {
    uint64_t pairs[KNOWN_PAIRS]; /* the ids of a begin and an end that have one text */
    uint64_t ticks[MAX_DEPTH];
    uint32_t ids[MAX_DEPTH];
};

/* Each worker has one, and parking.c has a few. The three arrays go together. */
struct job {
    struct source *source;
    struct block_encoder *encoder;
    int level;
    size_t reserve; /* room to leave on the disk */
    bool wants_worker;
    bool is_for_close; /* the source was closing when the job was claimed */
    int64_t encoding_ns;
    int64_t writing_ns;
    size_t count;
    size_t anchor_count;
    struct anchor anchors[MAX_ANCHORS];
    struct piece pieces[MAX_PIECES];
    struct block_input inputs[MAX_PIECES];
    struct block_output outputs[MAX_PIECES];
    struct phase_watch watch;

    /* Only for a job that is parked or spare. */
    struct job *next;
    uint8_t *record;
    size_t record_room;
};

/* jobs.c. It needs the lock. Returns false if there is nothing to do. */
bool evlog_job_claim(struct collector *collector, struct job *job);

/* Whether the jobs that wait are worth another worker. It needs the lock. */
bool evlog_jobs_need_help(const struct collector *collector);

/* piece.c. These need the lock. */

/* Describes the piece's rows for the encoder. */
void evlog_piece_describe(struct job *job, size_t index);

/*
 * Sets what depends on the stream's earlier blocks, which must all be settled. Returns whether
 * that differs from what the description assumed.
 */
bool evlog_piece_follow_earlier(struct job *job, size_t index);

/*
 * encoding.c: encodes up to `count` pieces as one record, and needs no lock. Returns how many it
 * took, or the negative errno of the first.
 */
int evlog_job_encode(struct job *job, size_t first, size_t count);

/* Chooses the zstd level for the next job. It needs the lock. */
int evlog_job_choose_level(struct collector *collector, const struct collected_stream *stream);

/* parking.c. These need the lock. */

/* Keeps a copy of an encoded job of one piece until its turn. Returns false if it cannot. */
bool evlog_job_park(const struct job *job);

/* Gives a parked job whose turn has come, or NULL. It has no encoder, and must be retired. */
struct job *evlog_job_unpark(struct collector *collector);
void evlog_job_retire(struct collector *collector, struct job *job);
void evlog_jobs_free_spares(struct collector *collector);

/* spreading.c. */
void evlog_spreading_start(struct collector *collector);

/*
 * These need the lock. A worker calls the first before a job. It calls the second
 * after it, with the exchange's `caller_cpu`, and that may let go of the lock meanwhile.
 */
void evlog_worker_note_cpu(struct collector *collector, unsigned number);
void evlog_worker_make_way(struct collector *collector, unsigned number, uint32_t caller_cpu);

/* For each tick: calls back a worker that has moved to a CPU on which it does not get to run. */
void evlog_workers_free_stuck(struct collector *collector);

/* slow_phases.c: tells the owner of those in a piece that has been written. It needs no lock. */
void evlog_job_watch_phases(struct job *job, size_t index);

/* commit.c: encodes, writes and settles a job. It needs the lock, and lets go of it meanwhile. */
void evlog_job_perform(struct job *job);

/* Gives back the stream's oldest chunks, as far as they are full and settled. */
void evlog_stream_release_settled(struct collected_stream *stream);

/* Writes the start record unless that has been done. It needs the output's lock. */
int evlog_source_ensure_begun(struct source *source);

/* Tells the process of a write that failed. It needs the lock. */
void evlog_source_note_failure(struct source *source, int error);

#endif
