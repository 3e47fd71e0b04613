/* Reads the inputs into the index: in shares if evlog-summary could, and otherwise in order. */
#include "base/figures.h"
#include "summary/in_shares.h"
#include "view/builder.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

/* A share tells the index how far it has come after this many events. */
#define PROGRESS_EVENTS 200000

struct share_reading {
    struct builder builder;
    struct zoom zoom;
    size_t untold_events;
    int64_t reached_ns; /* under the index's lock */
};

struct reading {
    struct index *index;
    struct builder builder;
    struct shares shares;
    struct share_reading of_share[MAX_SHARES];
};

/* Returns whether to go on. */
static bool tell_progress(struct reading *reading, size_t share, int64_t time_ns)
{
    struct index *index = reading->index;

    index_lock(index);
    reading->of_share[share].reached_ns = time_ns;
    for (size_t i = 0; i < reading->shares.count; i++)
        time_ns = smaller(time_ns, reading->of_share[i].reached_ns);
    index->reached_ns = larger(index->reached_ns, time_ns);

    bool goes_on = !index->is_stopping;

    index_unlock(index);
    return goes_on;
}

/*
 * A counter's plot needs all threads' readings in order, so reading in shares stops at the first
 * counter.
 */
static bool add_to_share(void *context, size_t share, const struct evlog_event *events,
                         size_t count)
{
    struct reading *reading = context;
    struct share_reading *own = &reading->of_share[share];

    if (builder_add(&own->builder, events, count) < 0 || own->zoom.series.count)
        return false;
    own->untold_events += count;
    if (own->untold_events < PROGRESS_EVENTS)
        return true;
    own->untold_events = 0;
    return tell_progress(reading, share, events[0].time_ns);
}

/* Returns NULL, and leaves the index empty, if the inputs have to be read in order. */
static struct evlog_analysis *read_in_shares(struct reading *reading)
{
    struct index *index = reading->index;

    for (size_t i = 0; i < MAX_SHARES; i++)
        builder_start(&reading->of_share[i].builder, index, &reading->of_share[i].zoom);
    reading->shares = (struct shares){.also_take = add_to_share, .context = reading};

    struct evlog_analysis *analysis =
        analyse_in_shares(&reading->shares, &index->input, index->command, &page_analysis);
    bool failed = !analysis;

    for (struct share_reading *own = reading->of_share; own < reading->of_share + MAX_SHARES;
         own++) {
        if (!failed)
            builder_finish_share(&own->builder);
        failed |= own->zoom.failed;
        builder_free(&own->builder);
        evlog_zoom_free(&own->zoom);
    }
    if (!failed)
        return analysis;
    evlog_analysis_free(analysis);
    index_lock(index);
    index_empty(index);
    index_unlock(index);
    return NULL;
}

static void fail(struct index *index, const char *what, int error)
{
    snprintf(index->error, sizeof index->error, "%s: %s", what, strerror(error));
    report("%s", index->error);
}

/* With the lock. Returns whether to go on. */
static bool take_events(struct reading *reading, struct evlog_analysis *analysis,
                        const struct evlog_event *events, int count)
{
    struct index *index = reading->index;

    index->overview = *evlog_reader_overview(index->input.reader);
    index->is_caught_up |= count == -EAGAIN;
    if (count <= 0) {
        if (count && count != -EAGAIN)
            snprintf(index->error, sizeof index->error, "%s",
                     evlog_reader_error(index->input.reader));
        return count == -EAGAIN;
    }
    index->reached_ns = larger(index->reached_ns, events[0].time_ns);
    if (!analysis || evlog_analysis_add(analysis, events, (size_t)count) < 0 ||
        builder_add(&reading->builder, events, (size_t)count) < 0)
        fail(index, "cannot read on", ENOMEM);
    if (index->tiles.error)
        fail(index, "cannot keep the index in TMPDIR", index->tiles.error);
    return !*index->error;
}

/* Returns NULL if it did not come to the end. */
static struct evlog_analysis *read_in_order(struct reading *reading,
                                            const struct evlog_summary_options *options)
{
    struct index *index = reading->index;
    struct evlog_analysis *analysis = evlog_analysis_new(index->input.reader, options);

    index_lock(index);
    builder_start(&reading->builder, index, &index->zoom);
    index_unlock(index);
    for (bool goes_on = true; goes_on;) {
        const struct evlog_event *events;
        int count = input_next(&index->input, &events);

        index_lock(index);
        goes_on = take_events(reading, analysis, events, count) && !index->is_stopping;
        index_unlock(index);
    }
    input_finish(&index->input);
    builder_free(&reading->builder);
    if (index->input.ended)
        return analysis;
    evlog_analysis_free(analysis);
    return NULL;
}

void *read_inputs(void *argument)
{
    struct index *index = argument;
    struct reading *reading = calloc(1, sizeof *reading);
    struct evlog_summary_options options = page_analysis;
    struct evlog_analysis *analysis = NULL;

    options.on_live_bytes = evlog_zoom_add_live_bytes;
    options.context = &index->zoom;
    if (reading) {
        reading->index = index;
        analysis = index->follows ? NULL : read_in_shares(reading);
        if (!analysis)
            analysis = read_in_order(reading, &options);
    }
    index_lock(index);
    if (analysis) {
        evlog_zoom_finish(&index->zoom, index->overview.to_ns);
        write_analysis(&(struct json){.buffer = &index->report}, index->command,
                       index->input.reader, analysis, &index->zoom);
    }
    if (!reading || index->report.failed)
        fail(index, "cannot make the tables", ENOMEM);
    index->is_done = true;
    pthread_cond_broadcast(&index->finished);
    index_unlock(index);
    evlog_analysis_free(analysis);
    if (reading)
        shares_free(&reading->shares);
    free(reading);
    return NULL;
}
