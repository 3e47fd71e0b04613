/*
 * Seeded random events for the real writer. The seed also says what a reader must give back, so no
 * record of the calls is kept.
 */
#ifndef EVLOG_TESTS_READER_WORKLOAD_H
#define EVLOG_TESTS_READER_WORKLOAD_H

#include <evlog/reader.h>

#define MAX_ACTORS 8

struct workload {
    unsigned seed;
    unsigned actors; /* threads, which are named "actor N" */
    unsigned steps;  /* events of each */
    unsigned largest_payload;
};

/* Emits it all into the open trace. With `parks`, every second thread then stays for ever. */
void workload_emit(const struct workload *workload, bool parks);

struct audit;

/* `skipped` is NULL, or how many of each actor's first events are not expected. */
struct audit *audit_new(const struct workload *workload, const unsigned *skipped);

/* Fails the test unless the event is the next of its actor, or one that the reader made. */
void audit_event(struct audit *audit, const struct evlog_event *event);

/* Gives how many steps each actor has come, and frees the audit. */
void audit_finish(struct audit *audit, unsigned steps[MAX_ACTORS]);

/* The actor of an event that is the program's own, or else -1. */
int actor_of(const struct evlog_event *event);

#endif
