/*
 * How far the index has come, the whole timeline so far, and at the end the tables. With "wait",
 * the answer comes after that many milliseconds, or as soon as the index is done.
 */
#include "view/answer.h"

#define PIXELS 2000
#define RANKED_NAMES 200

#define LONGEST_WAIT_MS 2000

struct overview {
    struct index *index;
    struct timespec due;
};

static void start(void *state, struct request *request)
{
    struct overview *overview = state;

    overview->index = request->index;
    clock_gettime(CLOCK_REALTIME, &overview->due);

    int64_t ns =
        overview->due.tv_nsec + request_number(request, "wait", LONGEST_WAIT_MS, 0) * 1000000;

    overview->due = (struct timespec){overview->due.tv_sec + ns / 1000000000, ns % 1000000000};
}

static bool step(void *state, struct json *json)
{
    struct index *index = ((struct overview *)state)->index;
    struct zoom zoom = {0};

    index_lock(index);
    if (!index->is_done)
        pthread_cond_timedwait(&index->finished, &index->lock, &((struct overview *)state)->due);

    const struct evlog_overview *overview = &index->overview;
    bool is_whole = index->is_caught_up || (index->is_done && !*index->error);
    struct tile_query query = {overview->from_ns, overview->to_ns,
                               grain_for(overview->to_ns - overview->from_ns, PIXELS),
                               .zoom = &zoom};

    json_string(json, "program", index->program);
    json_integer(json, "from", overview->from_ns);
    json_integer(json, "to", overview->to_ns);
    json_integer(json, "reached", is_whole ? overview->to_ns : index->reached_ns);
    json_unsigned(json, "attempt", index->attempt);
    json_bool(json, "is_done", index->is_done);
    json_bool(json, "is_live", index->follows && !index->is_done);
    json_string(json, "problem", index->error);
    if (index->report.size && !index->report.failed)
        json_raw(json, NULL, index->report.data, index->report.size);
    else
        write_slowest(json, &index->zoom, RANKED_NAMES);
    index_load(index, &query, NULL, NULL);
    index_unlock(index);
    write_timeline(json, &zoom);
    json->buffer->failed |= zoom.failed;
    evlog_zoom_free(&zoom);
    return false;
}

const struct answer_type overview_answer = {"overview", sizeof(struct overview), start,
                                            .step = step};
