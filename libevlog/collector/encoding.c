/* The part of a job that needs no lock, and so runs on as many cores as there are workers. */
#include "base/figures.h"
#include "collector/job.h"

/* Each step down from level 1 saves less time than the one before, and costs more bytes. */
static const int lighter_levels[] = {-4, -20, -60};
#define MOST_LEVEL_DROP (int)(sizeof lighter_levels / sizeof *lighter_levels)

/* A change of level needs this long to show in the backlog. */
#define LEVEL_PATIENCE (2 * MILLISECOND)

/* The level goes back up by a step once the workers have kept up for this long. */
#define CALM_NS (50 * MILLISECOND)

int evlog_job_encode(struct job *job, size_t first, size_t count)
{
    if (!job->encoder && !(job->encoder = evlog_encoder_new(job->level)))
        return -ENOMEM;
    evlog_encoder_set_level(job->encoder, job->level);
    for (size_t i = first; i < first + count; i++)
        job->inputs[i].thread_name = span_of(job->pieces[i].thread_name);
    return evlog_block_encode_shared(job->encoder, job->inputs + first, count,
                                     job->outputs + first);
}

static bool is_near(uint64_t backlog, uint64_t limit)
{
    return backlog + 2 * (uint64_t)CHUNK_LARGE > limit && backlog > CHUNK_LARGE;
}

/*
 * A larger file is better than a thread that waits. So the level goes down while the buffers are
 * full although every worker is at work, unless it is the output that they wait for.
 */
int evlog_job_choose_level(struct collector *collector, const struct collected_stream *stream)
{
    const struct options *options = collector->setup.options;
    int64_t now = collector->clock.view.latest.ns;
    /*
     * The calling worker is still counted as a listener, so a second listener means an idle worker.
     */
    uint32_t listeners = collector->setup.bell->listeners;
    bool has_idle_worker = listeners & (listeners - 1);
    /* Many busy threads reach the limit of their process before any has reached its own. */
    bool is_full = is_near(stream->backlog, options->buffer) ||
                   is_near(stream->source->backlog, options->buffer * collector->worker_count);
    bool is_behind = is_full && !has_idle_worker && collector->writing_ns < collector->encoding_ns;

    if (options->has_level)
        return options->level;
    /* A thread that waits lets its backlog drain, so one job that finds it full is enough. */
    if (now - collector->level_changed_ns >= (is_behind ? LEVEL_PATIENCE : CALM_NS)) {
        int64_t drop = is_behind
                           ? collector->level_drop + 1
                           : collector->level_drop - (now - collector->level_changed_ns) / CALM_NS;

        collector->level_drop = (int)larger(0, smaller(drop, MOST_LEVEL_DROP));
        collector->level_changed_ns = now;
        collector->writing_ns /= 2;
        collector->encoding_ns /= 2;
    }
    /* The few rows of a quiet stream take no time at any level. */
    return collector->level_drop && stream->backlog ? lighter_levels[collector->level_drop - 1]
                                                    : options->level;
}
