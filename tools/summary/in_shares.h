/*
 * Analyses the threads of the inputs on several cores: each reads a share of them through a cursor
 * of its own, and the results are merged. That is exact only while no event relates threads of
 * different shares and no table is full, so it gives up as soon as either might not hold.
 */
#ifndef EVLOG_SUMMARY_IN_SHARES_H
#define EVLOG_SUMMARY_IN_SHARES_H

#include "common/input.h"

#include <evlog/summary.h>
#include <pthread.h>
#include <stdatomic.h>

#define MAX_SHARES 8

struct share {
    struct input input;
    struct evlog_analysis *analysis;
    struct shares *all;
    atomic_bool *gives_up;
    pthread_t thread;
};

/* Starts zeroed but for the first two members. */
struct shares {
    /* Optional: gets each share's events too, on that share's thread. Returns false to give up. */
    bool (*also_take)(void *context, size_t share, const struct evlog_event *events, size_t count);
    void *context;

    struct share items[MAX_SHARES];
    size_t count;
};

/*
 * Returns the analysis of all the events, which is the caller's, and needs the shares for as long
 * as it lives. Returns NULL if the input has to be read the usual way, which then reports any
 * failure. Either way, it takes no event from `input`.
 */
struct evlog_analysis *analyse_in_shares(struct shares *shares, const struct input *input,
                                         const struct command *command,
                                         const struct evlog_summary_options *options);

void shares_free(struct shares *shares);

#endif
