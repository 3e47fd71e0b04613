#include "reader/blocks/decoders.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>

/* Waking a worker takes about as long as decoding this many bytes of rows. */
#define LARGE_JOB (16 << 10)

#define JOBS_A_WAKING 4

int evlog_unpack(struct unpacker *unpacker, const struct block_place *place, struct block *block)
{
    struct record record = {.version = FORMAT_VERSION,
                            .type = RECORD_BLOCK,
                            .trace_id = place->trace_id,
                            .header_size = BLOCK_HEADER_SIZE,
                            .body_size = place->body_size,
                            .body_checksum = place->body_checksum,
                            .block = place->info};
    const struct block_place *last = &unpacker->last;
    uint8_t *body = (uint8_t *)buffer_reserve(&unpacker->body, place->body_size);
    bool has_body = last->file == place->file && last->body_offset == place->body_offset &&
                    last->body_size == place->body_size &&
                    last->body_checksum == place->body_checksum;

    if (!unpacker->decoder)
        unpacker->decoder = evlog_decoder_new();
    if (!body || !unpacker->decoder)
        return -ENOMEM;
    unpacker->last.file = NULL;
    if (!has_body &&
        evlog_file_read(place->file, body, place->body_size, place->body_offset) < place->body_size)
        return -EBADMSG;
    unpacker->last = *place;
    return evlog_block_decode(unpacker->decoder, &record, body, block);
}

static void free_unpacker(struct unpacker *unpacker)
{
    if (unpacker->decoder)
        evlog_decoder_free(unpacker->decoder);
    evlog_buffer_free(&unpacker->body);
}

/* Called with the lock, which it lets go of meanwhile. Returns false if no job is waiting. */
static bool do_a_job(struct decoders *decoders, struct unpacker *unpacker)
{
    for (size_t n = decoders->oldest; n < decoders->end; n++) {
        struct job *job = &decoders->jobs[n % DECODER_JOBS];

        if (job->state != JOB_WAITING)
            continue;
        job->state = JOB_CLAIMED;
        pthread_mutex_unlock(&decoders->lock);
        job->result = evlog_unpack(unpacker, job->place, job->block);
        pthread_mutex_lock(&decoders->lock);
        job->state = JOB_DONE;
        return true;
    }
    return false;
}

static void sleep_until_needed(struct decoders *decoders)
{
    decoders->sleeping++;
    pthread_cond_wait(&decoders->added, &decoders->lock);
    decoders->sleeping--;
}

static void *work(void *argument)
{
    struct decoders *decoders = argument;
    struct unpacker unpacker = {0};

    pthread_mutex_lock(&decoders->lock);
    while (!decoders->stopping) {
        if (do_a_job(decoders, &unpacker))
            pthread_cond_signal(&decoders->finished);
        else
            sleep_until_needed(decoders);
    }
    pthread_mutex_unlock(&decoders->lock);
    free_unpacker(&unpacker);
    return NULL;
}

/* There is at least one, since it can also read the file while the reader's thread works. */
static size_t count_other_cores(void)
{
    cpu_set_t cores;

    if (sched_getaffinity(0, sizeof cores, &cores) < 0)
        return MAX_DECODERS;
    return smaller(larger((size_t)CPU_COUNT(&cores), 2) - 1, MAX_DECODERS);
}

/* Without a worker, the reader's thread does every job. */
static void add_worker(struct decoders *decoders)
{
    sigset_t all;
    sigset_t before;

    if (!decoders->most_workers)
        decoders->most_workers = count_other_cores();
    if (decoders->worker_count == decoders->most_workers)
        return;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    decoders->worker_count +=
        pthread_create(&decoders->workers[decoders->worker_count], NULL, work, decoders) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void evlog_decoders_init(struct decoders *decoders)
{
    *decoders = (struct decoders){.lock = PTHREAD_MUTEX_INITIALIZER,
                                  .added = PTHREAD_COND_INITIALIZER,
                                  .finished = PTHREAD_COND_INITIALIZER};
}

/* A worker is woken for several jobs at a time, since each waking costs the reader's thread. */
static bool is_worth_waking(const struct decoders *decoders)
{
    size_t count = 0;

    for (size_t n = decoders->oldest; n < decoders->end; n++) {
        const struct job *job = &decoders->jobs[n % DECODER_JOBS];

        count +=
            job->state == JOB_WAITING && job->place->info.end - job->place->info.start >= LARGE_JOB;
    }
    return count >= JOBS_A_WAKING;
}

void evlog_decoders_add(struct decoders *decoders, const struct block_place *place,
                        struct block *block)
{
    pthread_mutex_lock(&decoders->lock);
    decoders->jobs[decoders->end++ % DECODER_JOBS] =
        (struct job){place, block, block ? JOB_WAITING : JOB_DONE, 0};

    bool wakes = is_worth_waking(decoders);
    bool has_sleeper = decoders->sleeping;
    pthread_mutex_unlock(&decoders->lock);
    if (wakes && has_sleeper)
        pthread_cond_signal(&decoders->added);
    else if (wakes)
        add_worker(decoders);
}

int evlog_decoders_take(struct decoders *decoders)
{
    const struct job *job = &decoders->jobs[decoders->oldest % DECODER_JOBS];

    /* Doing a later job instead of waiting shares the work when decoding is the slow part. */
    pthread_mutex_lock(&decoders->lock);
    while (job->state != JOB_DONE)
        if (!do_a_job(decoders, &decoders->unpacker))
            pthread_cond_wait(&decoders->finished, &decoders->lock);
    decoders->oldest++;
    pthread_mutex_unlock(&decoders->lock);
    return job->result;
}

void evlog_decoders_free(struct decoders *decoders)
{
    pthread_mutex_lock(&decoders->lock);
    decoders->stopping = true;
    pthread_cond_broadcast(&decoders->added);
    pthread_mutex_unlock(&decoders->lock);
    for (size_t i = 0; i < decoders->worker_count; i++)
        pthread_join(decoders->workers[i], NULL);
    free_unpacker(&decoders->unpacker);
}
