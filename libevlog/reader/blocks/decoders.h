/*
 * Decodes blocks ahead of their use, on the other cores. The reader's thread alone adds and takes
 * jobs. Any thread may claim a waiting job under the lock, and owns its block until it is done.
 */
#ifndef EVLOG_READER_BLOCKS_DECODERS_H
#define EVLOG_READER_BLOCKS_DECODERS_H

#include "format/block.h"
#include "reader/index/file.h"

#include <pthread.h>

#define DECODER_JOBS 16

/* The reader's own thread could not keep up with more. */
#define MAX_DECODERS 7

/* Where a block is, and what its header says. */
struct block_place {
    const struct file *file;
    uint64_t body_offset;
    uint64_t trace_id;
    uint32_t body_size;
    uint32_t body_checksum;
    struct block_info info;
};

/* What one thread needs to decode. Starts zeroed. */
struct unpacker {
    struct block_decoder *decoder;
    struct buffer body;
    struct block_place last; /* whose body that is; the blocks of a shared record have the same */
};

enum job_state {
    JOB_WAITING,
    JOB_CLAIMED,
    JOB_DONE
};

struct job {
    const struct block_place *place;
    struct block *block;
    enum job_state state;
    int result;
};

struct decoders {
    pthread_mutex_t lock;
    pthread_cond_t added;
    pthread_cond_t finished;
    struct job jobs[DECODER_JOBS]; /* job n is at n % DECODER_JOBS */
    size_t oldest;
    size_t end;
    size_t sleeping; /* workers */
    bool stopping;

    /* The reader's thread's. */
    pthread_t workers[MAX_DECODERS];
    size_t worker_count;
    size_t most_workers; /* 0 until the first is needed */
    struct unpacker unpacker;
};

/* Each job holds a decoded block, so there are only as many as keep the workers busy. */
static inline bool decoders_want_job(const struct decoders *decoders)
{
    size_t jobs = decoders->end - decoders->oldest;

    return jobs < DECODER_JOBS && jobs < 6 + 2 * decoders->worker_count;
}

void evlog_decoders_init(struct decoders *decoders);
void evlog_decoders_free(struct decoders *decoders);

/*
 * Both pointers must last until the job is taken. A job with no block does nothing, and only keeps
 * its place in the order.
 */
void evlog_decoders_add(struct decoders *decoders, const struct block_place *place,
                        struct block *block);

/* Finishes the oldest job. Like the next call, returns 0, -EBADMSG or -ENOMEM. */
int evlog_decoders_take(struct decoders *decoders);

int evlog_unpack(struct unpacker *unpacker, const struct block_place *place, struct block *block);

#endif
