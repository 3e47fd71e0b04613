/*
 * Applies the filters by name, kind, level, field, duration and enclosing phase to paired events.
 * What opens and closes one phase, call, lock wait or task stays or goes together. When that
 * depends on its duration or on the fields of its end, its first event is held back, with the
 * events after it that stay, until enough is known to decide.
 *
 * With --inside, events are held back until it is known whether they lie in a chosen phase. The
 * other filters, which then need not wait for anything, judge them as they are released.
 */
#ifndef EVLOG_READER_FILTER_SELECTION_H
#define EVLOG_READER_FILTER_SELECTION_H

#include "reader/events/traced_thread.h"

TAILQ_HEAD(held_list, held);

struct selection {
    struct context *context;
    struct filter *filter;
    bool timed; /* durations decide */
    bool holds; /* events may be held back */
    size_t held_count;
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

/* Filters a batch, and returns how many events it lets through at once. */
size_t evlog_selection_pass(struct selection *selection, const struct evlog_event *events,
                            size_t count);

enum patience {
    PATIENCE_FULL,
    PATIENCE_SHORT, /* the caller is following and has caught up, so ends may be long in coming */
    PATIENCE_NONE   /* the events have ended, so what is undecided is removed */
};

/* Lets up to BATCH_SIZE held events through. */
size_t evlog_selection_release(struct selection *selection, enum patience patience);

#endif
