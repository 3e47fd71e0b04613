/*
 * Applies the filters by name, kind, field and duration to paired events. What opens and closes one
 * phase, call, lock wait or task stays or goes together. When that depends on its duration, its
 * first event is held back, with the events after it that stay, until the duration is long enough
 * to decide or has ended.
 */
#ifndef EVLOG_READER_SIEVE_H
#define EVLOG_READER_SIEVE_H

#include "reader/lane.h"

TAILQ_HEAD(held_list, held);

struct sieve {
    struct context *context;
    struct filter *filter;
    bool timed;
    int64_t now_ns;
    struct held_list held;
    struct held_list given; /* the last batch's payloads are in these */
    struct map tasks;       /* the open ones */
};

void evlog_sieve_init(struct sieve *sieve, struct context *context, struct filter *filter);

/* Before the lanes are freed. */
void evlog_sieve_free(struct sieve *sieve, struct lanes *lanes);

/* Filters a batch in place, and returns how many events are left. If `timed`, it holds them all. */
size_t evlog_sieve_pass(struct sieve *sieve, struct evlog_event *events, size_t count);

/* Gives up to BATCH_SIZE held events that are decided. At the end, what is still open goes. */
size_t evlog_sieve_release(struct sieve *sieve, struct evlog_event *events, bool at_end);

#endif
