/* The event calls that are one row and keep no state: all but phases and text. */
#include "writer/emit/event.h"

static enum edge edge_of(enum row_kind kind)
{
    if (kind == ROW_CALL_BEGIN || kind == ROW_LOCK_WAIT)
        return OPENING_EDGE;
    return kind == ROW_CALL_END ? CLOSING_EDGE : NO_EDGE;
}

static bool has_name(enum row_kind kind)
{
    return kind != ROW_LOCK_RELEASED && kind != ROW_CALL_END && kind != ROW_MEMORY;
}

NOINLINE void record(uint64_t *module, const char *name, const void *data, size_t size,
                     enum row_kind kind)
{
    enum edge edge = edge_of(kind);
    uint32_t id = 0;

    if (!evlog_thread_enter())
        return;
    if (kind >= ROW_LOCK_WAIT && kind <= ROW_LOCK_FAILED) {
        edge = kind != ROW_LOCK_WAIT && evlog_self.waits ? CLOSING_EDGE : edge;
        evlog_self.waits = kind == ROW_LOCK_WAIT;
    }
    if (accepts(data, size) && (!has_name(kind) || (id = evlog_name_resolve(module, name))))
        put_row(kind, id, data, size, edge);
    evlog_thread_leave();
}

void evlog_emit_(uint64_t *module, const char *name, const void *data, size_t size)
{
    const struct literal *literal = known_literal(module, name);
    struct row row;
    uint64_t pass;

    if (LIKELY(literal && is_plain(literal, data, size) &&
               try_event(&row, &pass, literal_tag(literal, ROW_MESSAGE), size, NO_EDGE))) {
        copy_small(row.payload, data, size);
        finish_event(&row, pass);
    } else {
        record(module, name, data, size, ROW_MESSAGE);
    }
}

NOINLINE void record_word_slowly(uint64_t *module, const char *name, uint64_t word,
                                 enum row_kind kind)
{
    record(module, name, &word, sizeof word, kind);
}

ALWAYS_INLINE void record_word(uint64_t *module, const char *name, uint64_t word,
                               enum row_kind kind)
{
    const struct literal *literal = has_name(kind) ? known_literal(module, name) : NULL;
    struct row row;
    uint64_t pass;

    if (LIKELY((literal || !has_name(kind)) &&
               try_event(&row, &pass, literal ? literal_tag(literal, kind) : kind, sizeof word,
                         edge_of(kind)))) {
        store64(row.payload, word);
        finish_event(&row, pass);
    } else {
        record_word_slowly(module, name, word, kind);
    }
}

void evlog_counter_(uint64_t *module, const char *name, int64_t value)
{
    record_word(module, name, (uint64_t)value, ROW_COUNTER);
}

void evlog_task_begin_(uint64_t *module, const char *name, uint64_t id)
{
    record_word(module, name, id, ROW_TASK_BEGIN);
}

void evlog_task_step_(uint64_t *module, const char *name, uint64_t id)
{
    record_word(module, name, id, ROW_TASK_STEP);
}

void evlog_task_end_(uint64_t *module, const char *name, uint64_t id)
{
    record_word(module, name, id, ROW_TASK_END);
}

void evlog_lock_wait_(uint64_t *module, const char *name, const void *lock)
{
    record_word_slowly(module, name, (uintptr_t)lock, ROW_LOCK_WAIT);
}

void evlog_lock_acquired_(uint64_t *module, const char *name, const void *lock)
{
    if (UNLIKELY(evlog_self.waits))
        record_word_slowly(module, name, (uintptr_t)lock, ROW_LOCK_ACQUIRED);
    else
        record_word(module, name, (uintptr_t)lock, ROW_LOCK_ACQUIRED);
}

void evlog_lock_failed_(uint64_t *module, const char *name, const void *lock)
{
    record_word_slowly(module, name, (uintptr_t)lock, ROW_LOCK_FAILED);
}

void(evlog_lock_released)(const void *lock)
{
    if (EVLOG_ON_)
        record_word(NULL, NULL, (uintptr_t)lock, ROW_LOCK_RELEASED);
}

void evlog_alloc_(uint64_t *module, const char *name, const void *address, size_t requested,
                  size_t usable)
{
    const struct literal *literal = known_literal(module, name);
    struct row row;
    uint64_t pass;

    if (LIKELY(literal && try_event(&row, &pass, literal_tag(literal, ROW_ALLOC), 24, NO_EDGE))) {
        store64(row.payload, (uintptr_t)address);
        store64(row.payload + 8, requested);
        store64(row.payload + 16, usable);
        finish_event(&row, pass);
    } else {
        record(module, name, (uint64_t[]){(uintptr_t)address, requested, usable}, 24, ROW_ALLOC);
    }
}

void evlog_free_(uint64_t *module, const char *name, const void *address)
{
    record_word(module, name, (uintptr_t)address, ROW_FREE);
}

void(evlog_memory)(size_t heap_bytes, size_t rss_bytes)
{
    if (EVLOG_ON_)
        record(NULL, NULL, (uint64_t[]){heap_bytes, rss_bytes}, 16, ROW_MEMORY);
}

void evlog_call_begin_(uint64_t *module, const char *name, enum evlog_wait wait)
{
    record_word(module, name, wait, ROW_CALL_BEGIN);
}

void evlog_abandon_event_(void)
{
    /* Entering from within an event fails, and counts the loss. */
    if (evlog_self.pass != PASS_BUSY || evlog_thread_enter())
        return;
    /* The thread's clock may be ahead of its rows, so they go on in a new chunk. */
    evlog_self.capacity = evlog_self.limit = evlog_self.edge_limit = 0;
    evlog_thread_leave();
}

void(evlog_call_end)(int error)
{
    if (EVLOG_ON_)
        record_word(NULL, NULL, (uint64_t)error, ROW_CALL_END);
}
