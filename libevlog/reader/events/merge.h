/* Puts the events of all threads and sources in time order, and opens and closes the window. */
#ifndef EVLOG_READER_EVENTS_MERGE_H
#define EVLOG_READER_EVENTS_MERGE_H

#include "reader/events/stream_reader.h"
#include "reader/index/input.h"

enum window_state {
    WINDOW_AHEAD,
    WINDOW_OPENING,
    WINDOW_OPEN,
    WINDOW_CLOSING,
    WINDOW_CLOSED
};

struct merge {
    struct batch batch;
    struct block_pool pool;
    struct schedule schedule;
    bool loose;

    enum window_state window;
    struct traced_thread *next_to_show;
    struct process_cursor *finishing; /* whose streams are being ended */

    struct heap turns;         /* threads with a block to read, and sources */
    struct buffer sources;     /* of struct source_turn * */
    struct map source_threads; /* by process and tid */
    struct buffer payloads;    /* of the batch's events from sources */
};

bool evlog_merge_init(struct merge *merge, const struct catalog *catalog, struct names *names,
                      const struct filter *filter);
void evlog_merge_free(struct merge *merge);

/* `flags` are of enum evlog_read_flag. */
void evlog_merge_start(struct merge *merge, int64_t from_ns, int64_t to_ns, unsigned flags);

/* `source` is the input's own, or NULL to open another. */
void evlog_merge_add_source(struct merge *merge, const struct input *input, struct source *source);

/* Says what is wrong with the inputs, once they have been read. */
void evlog_merge_remark(const struct merge *merge);

/* Takes on what the traces have gained, once all before it has been given. */
void evlog_merge_add_traces(struct merge *merge);

/* Fills a new batch, which may stay empty. Returns false if there was nothing left to do. */
bool evlog_merge_fill(struct merge *merge);

#endif
