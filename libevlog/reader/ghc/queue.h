/*
 * The events that records have turned into, until the reader takes them. All in the queue are of
 * one time, and leave in order of tid, as the threads of a converted trace do.
 */
#ifndef EVLOG_READER_GHC_QUEUE_H
#define EVLOG_READER_GHC_QUEUE_H

#include "base/buffer.h"
#include "reader/source.h"

struct ghc_event {
    const struct evlog_name *name;
    int64_t value;
    uint32_t tid;
    uint32_t offset; /* of its payload in the queue's */
    uint32_t size;
    uint8_t kind;
    uint8_t flags;
};

struct ghc_queue {
    struct source *source;
    int64_t time_ns;
    struct buffer events;
    struct buffer payloads;
    bool failed; /* memory ran out, here or in any part that feeds the queue */
};

/* Fills the event in place: a copy of one that was just put together stalls on its own stores. */
static inline void ghc_push(struct ghc_queue *queue, uint32_t tid, uint8_t kind,
                            const struct evlog_name *name, int64_t value, struct span payload)
{
    struct ghc_event *event = (void *)buffer_reserve(&queue->events, sizeof *event);

    if (!event)
        return;
    event->name = name;
    event->value = value;
    event->tid = tid;
    event->offset = (uint32_t)queue->payloads.size;
    event->size = (uint32_t)payload.size;
    event->kind = kind;
    event->flags = kind == EVLOG_LOST ? EVLOG_MISSING : 0;
    queue->events.size += sizeof *event;
    if (payload.data)
        buffer_append(&queue->payloads, payload.data, payload.size);
}

static inline void ghc_push_named(struct ghc_queue *queue, uint32_t tid, uint8_t kind,
                                  const struct evlog_name *name, struct span payload)
{
    ghc_push(queue, tid, kind, name, 0, payload);
}

static inline void ghc_push_value(struct ghc_queue *queue, uint32_t tid, uint8_t kind,
                                  const struct evlog_name *name, int64_t value)
{
    ghc_push(queue, tid, kind, name, value, (struct span){0});
}

/* Ends the innermost phase, which has that name and no end of its own here. */
static inline void ghc_push_implied_end(struct ghc_queue *queue, uint32_t tid,
                                        const struct evlog_name *name, uint8_t flags)
{
    size_t index = BUFFER_COUNT(&queue->events, struct ghc_event);

    ghc_push_value(queue, tid, EVLOG_END, name, 0);
    if (!queue->events.failed)
        BUFFER_ITEMS(&queue->events, struct ghc_event)[index].flags = EVLOG_IMPLIED | flags;
}

/* Returns NULL, and fails the queue, if there is no memory. */
static inline const struct evlog_name *ghc_name(struct ghc_queue *queue, const char *text,
                                                const char *layout)
{
    const struct evlog_name *name =
        evlog_source_name(queue->source, span_of(text), span_of(layout));

    queue->failed |= !name;
    return name;
}

#endif
