/*
 * Keeps the events that open something until it closes. An opener stays where it is, in the batch,
 * for as long as the batch lasts. Only those that are still open between two batches are copied,
 * so a short phase costs no copy.
 */
#ifndef EVLOG_READER_EVENTS_OPENERS_H
#define EVLOG_READER_EVENTS_OPENERS_H

#include "reader/context.h"

#define NO_SLOT UINT32_MAX

struct opener {
    const struct evlog_event *event; /* in the batch, or in `copy` */
    struct event_copy *copy;         /* is kept for the next opener in this place */
};

/* The place of a lock wait, a hold, a call or a task that is open. */
struct slot {
    struct opener opener; /* has no event while the slot is free */
    union {
        uint32_t next_free;
        uint32_t process; /* of a task */
    };
    uint32_t losses; /* of a task: how many there had been, in any process, at its begin */
};

struct openers {
    struct context *context;
    size_t payload_bytes; /* in all copies */
    struct buffer slots;
    uint32_t first_free; /* or NO_SLOT */
    struct buffer taken; /* the numbers of the slots that this batch has taken */
};

static inline struct slot *slot_at(const struct openers *openers, uint32_t number)
{
    return &BUFFER_ITEMS(&openers->slots, struct slot)[number];
}

/* Copies the event out of its batch. Returns false if it had been copied before. */
bool evlog_opener_keep(struct openers *openers, struct opener *opener);
void evlog_opener_free(struct openers *openers, struct opener *opener);

/* Gives the event a slot and returns that, or NULL. */
struct slot *evlog_slot_take(struct openers *openers, struct evlog_event *event);

/* Frees a slot. Returns its event, which lasts as long as the batch. */
const struct evlog_event *evlog_slot_close(struct openers *openers, uint32_t number);

/* Call it between two batches. */
void evlog_slots_keep(struct openers *openers);
void evlog_slots_free(struct openers *openers);

#endif
