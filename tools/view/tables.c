/* The tables of a time window: the same analysis that evlog-summary --from --to makes. */
#include "view/answer.h"

struct tables {
    struct index *index;
    struct scan scan;
    struct evlog_analysis *analysis;
};

static void start(void *state, struct request *request)
{
    struct tables *tables = state;
    int64_t window[2];
    bool has_window = request_window(request, &window[0], &window[1]);

    if (*request->mistake)
        return;
    tables->index = request->index;
    scan_open(&tables->scan, request->index, has_window ? window : NULL);
    if (!tables->scan.error &&
        !(tables->analysis = evlog_analysis_new(tables->scan.reader, &page_analysis)))
        tables->scan.error = "out of memory";
}

static int add(void *analysis, const struct evlog_event *events, size_t count)
{
    return evlog_analysis_add(analysis, events, count);
}

static bool step(void *state, struct json *json)
{
    struct tables *tables = state;
    enum scan_result result = scan_step(&tables->scan, json, add, tables->analysis);

    if (result == SCAN_ENDED)
        write_analysis(json, tables->index->command, tables->scan.reader, tables->analysis, NULL);
    return result == SCAN_GOES_ON;
}

static void release(void *state)
{
    struct tables *tables = state;

    evlog_analysis_free(tables->analysis);
    scan_close(&tables->scan);
}

const struct answer_type tables_answer = {"tables", sizeof(struct tables), start, step, release};
