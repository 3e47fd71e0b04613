/* The events that a selection holds back. They are shared, and freed with their last use. */
#ifndef EVLOG_READER_FILTER_HELD_H
#define EVLOG_READER_FILTER_HELD_H

#include "reader/filter/selection.h"

/* This is no event. Its payload is the thread's name from here on. */
#define KIND_RENAME 0

/* An event that is held back, with copies of its payload, its opener and its opener's payload. */
struct held {
    struct evlog_event event;
    struct evlog_event opener;
    enum verdict verdict;
    /*
     * The begin whose verdict a task's step shares, or NULL. With --inside, an undecided phase that
     * the event lies in, which is in no list and may lie in another.
     */
    struct held *leader;
    unsigned uses;  /* by a list, by a decision, and by those that it leads */
    bool is_listed; /* among those that are held back */
    TAILQ_ENTRY(held) link;
    uint8_t payloads[];
};

static inline struct traced_thread *thread_of(const struct evlog_event *event)
{
    return (struct traced_thread *)event->thread;
}

/* These two return NULL if there is no memory. The first lists the copy, and the second does not.
 */
struct held *evlog_hold(struct selection *selection, const struct evlog_event *event,
                        enum verdict verdict);
struct held *evlog_held_copy(struct selection *selection, const struct evlog_event *event,
                             enum verdict verdict);

/* Either may be NULL. */
void evlog_held_follow(struct held *held, struct held *leader);

/* Takes it off the list of what is held back. The list's use of it passes to the caller. */
void evlog_held_unlist(struct selection *selection, struct held *held);

/* Ends one use. It takes NULL too. */
void evlog_held_let_go(struct selection *selection, struct held *held);
void evlog_held_free_list(struct selection *selection, struct held_list *list);

#endif
