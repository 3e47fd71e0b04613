/*
 * What the event calls share. Each tries the fast path, which is a leaf for a literal that its site
 * has used before, and otherwise starts over on a slow path, which handles everything.
 */
#ifndef EVLOG_WRITER_EVENT_H
#define EVLOG_WRITER_EVENT_H

#include "writer/buffers/thread.h"
#include "writer/copies.h"
#include "writer/emit/naming.h"
#include "writer/emit/switching.h"

#define NOINLINE static __attribute__((noinline))

/* Past this size, memcpy() gets its cache lines faster by itself than by claim_ahead(). */
#define MOST_CLAIMED 512

/* Copies up to INLINE_COPY bytes by overlapping moves of fixed sizes, with no loop and no call. */
ALWAYS_INLINE void copy_small(uint8_t *to, const uint8_t *from, size_t size)
{
    if (LIKELY(size - 8 <= 8)) {
        memcpy(to, from, 8);
        memcpy(to + size - 8, from + size - 8, 8);
    } else if (size > 32) {
        claim_ahead(to + 32);
        memcpy(to, from, 32);
        memcpy(to + size - 32, from + size - 32, 32);
    } else if (size > 16) {
        memcpy(to, from, 16);
        memcpy(to + size - 16, from + size - 16, 16);
    } else if (size >= 4) {
        memcpy(to, from, 4);
        memcpy(to + size - 4, from + size - 4, 4);
    } else if (size) {
        to[0] = from[0];
        to[size / 2] = from[size / 2];
        to[size - 1] = from[size - 1];
    }
}

/* Copies a payload of any size into a row. */
ALWAYS_INLINE void copy_payload(uint8_t *to, const void *from, size_t size)
{
    if (size <= INLINE_COPY) {
        copy_small(to, from, size);
        return;
    }
    for (size_t at = 0; at < size && size <= MOST_CLAIMED; at += INLINE_COPY)
        claim_ahead(to + at);
    memcpy(to, from, size);
}

/* Whether copy_small() is all that this payload needs. */
ALWAYS_INLINE bool is_plain(const struct name *name, const void *data, size_t size)
{
    return size < atomic_load_explicit(&name->inline_limit, memory_order_relaxed) &&
           (LIKELY(data) || !size);
}

/* The fast path. */

/* Enters and starts a row, or returns false with nothing done. */
ALWAYS_INLINE bool try_event(struct row *row, uint64_t *pass, uint32_t tag, size_t size,
                             enum edge edge)
{
    if (UNLIKELY(!thread_try_enter(pass)))
        return false;
    if (LIKELY(row_try(row, tag, size, edge)))
        return true;
    thread_leave(*pass);
    return false;
}

ALWAYS_INLINE void finish_event(const struct row *row, uint64_t pass)
{
    row_publish(row);
    thread_leave(pass);
}

/* The slow path. */

/* For event_enter(). */
bool evlog_event_enter(uintptr_t frame);

/*
 * Begins an event, which the calling function ends by evlog_thread_leave(). If it returns false
 * there is nothing to leave, and the event has been counted as dropped if there is a trace.
 */
ALWAYS_INLINE bool event_enter(void)
{
    uint64_t pass;

    /* A thread that has a limit is in a trace. */
    return LIKELY(evlog_self.limit && thread_try_enter(&pass)) || evlog_event_enter(THIS_FRAME);
}

/* As evlog_thread_row(), which it calls. */
bool evlog_event_row(struct row *row, uint32_t tag, size_t size, enum edge edge);

/* Returns false if the row is not to be written; an event has then been counted as dropped. */
ALWAYS_INLINE bool start_row(struct row *row, uint32_t tag, size_t size, enum edge edge)
{
    return row_try(row, tag, size, edge) || evlog_event_row(row, tag, size, edge);
}

/* Whether the payload can be kept. If not, the event is counted as dropped. */
static inline bool accepts(const void *data, size_t size)
{
    if (LIKELY(size <= ROW_MAX_PAYLOAD && (data || !size)))
        return true;
    evlog_thread_drop(LOSS_TOO_LARGE, 1);
    return false;
}

/* Writes a whole row. Returns false as start_row() does. */
ALWAYS_INLINE bool put_row(enum row_kind kind, uint32_t id, const void *data, size_t size,
                           enum edge edge)
{
    struct row row;

    if (!start_row(&row, row_tag(kind, id), size, edge))
        return false;
    copy_payload(row.payload, data, size);
    if (size && (kind == ROW_MESSAGE || kind == ROW_BEGIN))
        evlog_name_scrub(id, row.payload, size);
    row_publish(&row);
    return true;
}

/* The same, out of line. */
bool evlog_event_put(enum row_kind kind, uint32_t id, const void *data, size_t size,
                     enum edge edge);

#endif
