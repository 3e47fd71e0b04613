#include "reader/ahead.h"

#include <errno.h>
#include <signal.h>

/* Waking the worker takes about as long as decoding this many bytes of rows. */
#define LARGE_JOB (16 << 10)

int evlog_unpack(struct unpacker *unpacker, const struct block_place *place, struct block *block)
{
    struct record record = {.version = FORMAT_VERSION,
                            .type = RECORD_BLOCK,
                            .trace_id = place->trace_id,
                            .header_size = BLOCK_HEADER_SIZE,
                            .body_size = place->body_size,
                            .body_checksum = place->body_checksum,
                            .block = place->info};
    uint8_t *body = (uint8_t *)buffer_reserve(&unpacker->body, place->body_size);

    if (!unpacker->decoder)
        unpacker->decoder = evlog_decoder_new();
    if (!body || !unpacker->decoder)
        return -ENOMEM;
    if (evlog_read_at(place->file->fd, body, place->body_size, place->body_offset) <
        place->body_size)
        return -EBADMSG;
    return evlog_block_decode(unpacker->decoder, &record, body, block);
}

static void free_unpacker(struct unpacker *unpacker)
{
    if (unpacker->decoder)
        evlog_decoder_free(unpacker->decoder);
    evlog_buffer_free(&unpacker->body);
}

/* Called with the lock, which it lets go of meanwhile. Returns false if no job is waiting. */
static bool do_a_job(struct ahead *ahead, struct unpacker *unpacker)
{
    for (size_t n = ahead->oldest; n < ahead->end; n++) {
        struct job *job = &ahead->jobs[n % AHEAD_JOBS];

        if (job->state != JOB_WAITING)
            continue;
        job->state = JOB_CLAIMED;
        pthread_mutex_unlock(&ahead->lock);
        job->result = evlog_unpack(unpacker, job->place, job->block);
        pthread_mutex_lock(&ahead->lock);
        job->state = JOB_DONE;
        return true;
    }
    return false;
}

static void *work(void *argument)
{
    struct ahead *ahead = argument;
    struct unpacker unpacker = {0};

    pthread_mutex_lock(&ahead->lock);
    while (!ahead->stopping) {
        if (do_a_job(ahead, &unpacker))
            pthread_cond_signal(&ahead->finished);
        else
            pthread_cond_wait(&ahead->added, &ahead->lock);
    }
    pthread_mutex_unlock(&ahead->lock);
    free_unpacker(&unpacker);
    return NULL;
}

/* Without a worker, the reader's thread does every job. */
static void start_worker(struct ahead *ahead)
{
    sigset_t all;
    sigset_t before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    ahead->has_worker = pthread_create(&ahead->worker, NULL, work, ahead) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void evlog_ahead_init(struct ahead *ahead)
{
    *ahead = (struct ahead){.lock = PTHREAD_MUTEX_INITIALIZER,
                            .added = PTHREAD_COND_INITIALIZER,
                            .finished = PTHREAD_COND_INITIALIZER};
}

/* The worker is woken for several jobs at a time, since each waking costs the reader's thread. */
static bool is_worth_waking(const struct ahead *ahead)
{
    size_t count = 0;

    for (size_t n = ahead->oldest; n < ahead->end; n++) {
        const struct job *job = &ahead->jobs[n % AHEAD_JOBS];

        count +=
            job->state == JOB_WAITING && job->place->info.end - job->place->info.start >= LARGE_JOB;
    }
    return count >= AHEAD_JOBS / 2;
}

void evlog_ahead_add(struct ahead *ahead, const struct block_place *place, struct block *block)
{
    pthread_mutex_lock(&ahead->lock);
    ahead->jobs[ahead->end++ % AHEAD_JOBS] =
        (struct job){place, block, block ? JOB_WAITING : JOB_DONE, 0};

    bool wakes = is_worth_waking(ahead);
    pthread_mutex_unlock(&ahead->lock);
    if (!wakes)
        return;
    if (!ahead->has_worker)
        start_worker(ahead);
    pthread_cond_signal(&ahead->added);
}

int evlog_ahead_take(struct ahead *ahead)
{
    const struct job *job = &ahead->jobs[ahead->oldest % AHEAD_JOBS];

    /* Taking on a later job instead of waiting shares the work out when decoding is the slower. */
    pthread_mutex_lock(&ahead->lock);
    while (job->state != JOB_DONE)
        if (!do_a_job(ahead, &ahead->unpacker))
            pthread_cond_wait(&ahead->finished, &ahead->lock);
    ahead->oldest++;
    pthread_mutex_unlock(&ahead->lock);
    return job->result;
}

void evlog_ahead_free(struct ahead *ahead)
{
    pthread_mutex_lock(&ahead->lock);
    ahead->stopping = true;
    pthread_cond_signal(&ahead->added);
    pthread_mutex_unlock(&ahead->lock);
    if (ahead->has_worker)
        pthread_join(ahead->worker, NULL);
    free_unpacker(&ahead->unpacker);
}
