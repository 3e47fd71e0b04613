/*
 * What the event calls share. Each tries the fast path, which is a leaf for a literal that has been
 * seen, and otherwise starts over on a general one, which handles everything.
 */
#ifndef EVLOG_WRITER_EVENT_H
#define EVLOG_WRITER_EVENT_H

#include "writer/buffers/thread.h"
#include "writer/emit/names.h"
#include "writer/emit/naming.h"

#include <evlog.h>

#define NOINLINE static __attribute__((noinline))

/* Larger payloads are worth a call to memcpy(), and so take the general path. */
#define INLINE_COPY 64

/* Past this, memcpy() gets its lines faster by itself. */
#define MOST_CLAIMED 512

/* Overlapping moves of fixed sizes, which need no loop and no call. */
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

ALWAYS_INLINE const struct literal *known_literal(const uint64_t *module, const char *name)
{
    return LIKELY(module) ? literal_find(literal_key(module, name)) : NULL;
}

ALWAYS_INLINE uint32_t literal_tag(const struct literal *literal, enum row_kind kind)
{
    return atomic_load_explicit(&literal->tag, memory_order_acquire) | kind;
}

ALWAYS_INLINE bool is_plain(const struct literal *literal, const void *data, size_t size)
{
    return size <= INLINE_COPY && data &&
           !atomic_load_explicit(&literal->has_padding, memory_order_relaxed);
}

/* Enters and starts a row on the fast path, or returns false with nothing done. */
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

ALWAYS_INLINE bool start_row(struct row *row, uint32_t tag, size_t size, enum edge edge)
{
    return row_try(row, tag, size, edge) || evlog_thread_row(row, tag, size, edge);
}

/* Whether the payload can be kept. If not, the event is counted as dropped. */
static inline bool accepts(const void *data, size_t size)
{
    if (LIKELY(size <= ROW_MAX_PAYLOAD && (data || !size)))
        return true;
    evlog_thread_drop(LOSS_TOO_LARGE, 1);
    return false;
}

static inline void put_row(enum row_kind kind, uint32_t id, const void *data, size_t size,
                           enum edge edge)
{
    struct row row;

    if (!start_row(&row, row_tag(kind, id), size, edge))
        return;
    if (size <= INLINE_COPY) {
        copy_small(row.payload, data, size);
    } else {
        for (size_t at = 0; at < size && size <= MOST_CLAIMED; at += INLINE_COPY)
            claim_ahead(row.payload + at);
        memcpy(row.payload, data, size);
    }
    if (size && kind <= ROW_BEGIN)
        evlog_name_clear_padding(id, row.payload, size);
    row_publish(&row);
}

#endif
