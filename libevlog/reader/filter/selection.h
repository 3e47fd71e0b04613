/*
 * Applies the filters by name, kind, field and duration to paired events. What opens and closes one
 * phase, call, lock wait or task stays or goes together. When that depends on its duration, its
 * first event is held back, with the events after it that stay, until the duration is long enough
 * to decide or has ended.
 */
#ifndef EVLOG_READER_FILTER_SELECTION_H
#define EVLOG_READER_FILTER_SELECTION_H

#include "reader/events/traced_thread.h"

TAILQ_HEAD(held_list, held);

struct selection {
    struct context *context;
    struct filter *filter;
    bool timed;
    bool gives_unfinished;
    int64_t now_ns;
    struct held_list held;
    struct held_list given;             /* the last batch's payloads are in these */
    struct buffer slots;                /* what became of the opener in each */
    struct evlog_event *events;         /* those that are let through */
    const struct evlog_event **closers; /* of each event of the batch, if it is in the batch too */
};

bool evlog_selection_init(struct selection *selection, struct context *context,
                          struct filter *filter);

/* Before the threads are freed. */
void evlog_selection_free(struct selection *selection, struct batch *batch);

/* Filters a batch, and returns how many events it lets through. If `timed`, it holds them all. */
size_t evlog_selection_pass(struct selection *selection, const struct evlog_event *events,
                            size_t count);

/* Lets up to BATCH_SIZE held events through. At the end, what is still undecided is removed. */
size_t evlog_selection_release(struct selection *selection, bool at_end);

#endif
