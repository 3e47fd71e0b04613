/* Puts the events of all lanes and sources in time order, and opens and closes the time window. */
#ifndef EVLOG_READER_MERGE_H
#define EVLOG_READER_MERGE_H

#include "reader/input.h"
#include "reader/player.h"

enum window_state {
    WINDOW_AHEAD,
    WINDOW_OPENING,
    WINDOW_OPEN,
    WINDOW_CLOSING,
    WINDOW_CLOSED
};

struct merge {
    struct lanes lanes;
    struct runs runs;
    struct feed feed;
    bool loose;

    enum window_state window;
    struct lane *next_to_show;
    struct trace *finishing; /* whose streams are being ended */

    struct heap turns;       /* lanes with a block to play, and sources */
    struct buffer sources;   /* of struct source_turn * */
    struct map source_lanes; /* by process and tid */
    struct buffer payloads;  /* of the batch's events from sources */
};

bool evlog_merge_init(struct merge *merge, struct catalog *catalog, const struct filter *filter);
void evlog_merge_free(struct merge *merge);

/* `flags` are of enum evlog_read_flag. */
void evlog_merge_start(struct merge *merge, int64_t from_ns, int64_t to_ns, unsigned flags);

void evlog_merge_add_source(struct merge *merge, struct input *input);

/* Takes on what the traces have gained, once all before it has been given. */
void evlog_merge_add_traces(struct merge *merge);

/* Fills a new batch, which may stay empty. Returns false if there was nothing left to do. */
bool evlog_merge_fill(struct merge *merge);

#endif
