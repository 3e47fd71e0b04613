/* The event calls that are one row and keep no state: all but phases and text. */
#include "format/reading.h"
#include "writer/emit/event.h"
#include "writer/stacks/stacks.h"

#include <evlog/recording.h>

/* The text of the events that have a name only for the sake of their file and line. */
static const char no_text[] = "";

static enum edge edge_of(enum row_kind kind)
{
    if (kind == ROW_CALL_BEGIN || kind == ROW_LOCK_WAIT)
        return OPENING_EDGE;
    return kind == ROW_CALL_END ? CLOSING_EDGE : NO_EDGE;
}

/* The outcome of a wait for a lock closes that wait. */
static enum edge follow_wait(enum row_kind kind)
{
    bool ends_wait = (kind == ROW_LOCK_ACQUIRED || kind == ROW_LOCK_FAILED) && evlog_self.waits;

    if (ends_wait || kind == ROW_LOCK_WAIT)
        evlog_self.waits = !ends_wait;
    return ends_wait ? CLOSING_EDGE : edge_of(kind);
}

NOINLINE void record(uintptr_t site, const char *text, const void *data, size_t size,
                     enum row_kind kind)
{
    const struct name *name = NULL;

    FORWARD(record, site, text, data, size, kind);
    if (!event_enter())
        return;

    if (text != no_text)
        name = evlog_name_resolve_even_off(site, text, NULL);
    else if (site != EVLOG_NO_SITE_)
        name = evlog_name_resolve_quietly(site, text, NULL);

    uint64_t word = kind == ROW_MESSAGE ? 0 : load64(data);
    if (evlog_activities_follow(kind, !name || name_is_kept(name), word)) {
        enum edge edge = follow_wait(kind);

        if (text == no_text || (name && accepts(data, size)))
            put_row(kind, name ? name_id(name) : 0, data, size, edge);
    }
    evlog_thread_leave();
}
FORWARDED(record);

/* A message that is large or has blanks. It is apart so that the others need save no register. */
NOINLINE void emit_by_call(uintptr_t site, const char *text, const void *data, size_t size,
                           const struct name *name)
{
    uint32_t tag = name_tag(name, ROW_MESSAGE);
    struct row row;
    uint64_t pass;

    if (UNLIKELY(size > ROW_MAX_PAYLOAD || !data || !try_event(&row, &pass, tag, size, NO_EDGE))) {
        record(site, text, data, size, ROW_MESSAGE);
        return;
    }
    copy_payload(row.payload, data, size);
    if (!atomic_load_explicit(&name->inline_limit, memory_order_relaxed))
        evlog_name_scrub(head_name(tag), row.payload, size);
    finish_event(&row, pass);
}

void evlog_emit_(uintptr_t site, const char *name, const void *data, size_t size)
{
    const struct name *known = site_name(site, name);
    struct row row;
    uint64_t pass;

    if (UNLIKELY(known && !is_plain(known, data, size))) {
        emit_by_call(site, name, data, size, known);
    } else if (LIKELY(known &&
                      try_event(&row, &pass, name_tag(known, ROW_MESSAGE), size, NO_EDGE))) {
        copy_small(row.payload, data, size);
        finish_event(&row, pass);
    } else if (known || !skips_event(site, name)) {
        record(site, name, data, size, ROW_MESSAGE);
    }
}

/* The kind and the count of words share an argument, so that all of them fit in registers. */
struct word_row {
    enum row_kind kind;
    uint32_t count;
};

NOINLINE void record_words_slowly(uintptr_t site, const char *text, uint64_t first, uint64_t second,
                                  uint64_t third, struct word_row row)
{
    record(site, text, (uint64_t[]){first, second, third}, row.count * sizeof first, row.kind);
}

/* An event whose payload is the first `count` of three words. */
ALWAYS_INLINE void record_words(uintptr_t site, const char *text, enum row_kind kind, size_t count,
                                const uint64_t words[3])
{
    const struct name *name = site_known_name(site, text);
    bool is_nameless = text == no_text && site == EVLOG_NO_SITE_;
    struct row row;
    uint64_t pass;
    enum outcome outcome =
        LIKELY(name || is_nameless)
            ? try_following(&row, &pass, name, kind, 8 * count, edge_of(kind), words[0])
            : TAKES_SLOW_PATH;

    if (LIKELY(outcome == ROW_STARTED)) {
        for (size_t i = 0; i < count; i++)
            store64(row.payload + 8 * i, words[i]);
        finish_event(&row, pass);
    } else if (outcome == TAKES_SLOW_PATH) {
        record_words_slowly(site, text, words[0], words[1], words[2],
                            (struct word_row){kind, (uint32_t)count});
    }
}

ALWAYS_INLINE void record_word(uintptr_t site, const char *text, enum row_kind kind, uint64_t word)
{
    record_words(site, text, kind, 1, (uint64_t[3]){word});
}

/* The payload is the words that the kind needs, and then a stack if the event gets one. */
ALWAYS_INLINE void record_with_stack(uintptr_t site, const char *text, enum row_kind kind,
                                     uint64_t words[4], const void *caller)
{
    size_t count = row_least_size(kind) / 8;

    /* A stack costs far more than all else. The other kinds have a wait or a hold to follow. */
    if ((kind == ROW_ALLOC || kind == ROW_LOCK_WAIT) && skips_event(site, text))
        return;
    words[count] = evlog_stack_for(kind, words[0], caller);
    if (words[count] != STACK_REFUSED)
        record(site, text, words, 8 * (count + (words[count] != NO_FRAME)), kind);
}

NOINLINE void record_word_with_stack(uintptr_t site, const char *text, enum row_kind kind,
                                     uint64_t word, const void *caller)
{
    record_with_stack(site, text, kind, (uint64_t[4]){word}, caller);
}

NOINLINE void record_alloc_with_stack(uintptr_t site, const char *text, const void *address,
                                      size_t requested, size_t usable, const void *caller)
{
    record_with_stack(site, text, ROW_ALLOC, (uint64_t[4]){(uintptr_t)address, requested, usable},
                      caller);
}

/* In a public function: the program's code, where a stack begins. */
#define CALLER __builtin_return_address(0)

void evlog_counter_(uintptr_t site, const char *name, int64_t value)
{
    record_word(site, name, ROW_COUNTER, (uint64_t)value);
}

void evlog_counter_real_(uintptr_t site, const char *name, double value)
{
    uint64_t bits;

    memcpy(&bits, &value, sizeof bits);
    record_words(site, name, ROW_COUNTER, 2, (uint64_t[3]){(uint64_t)nearest_integer(value), bits});
}

void evlog_task_begin_(uintptr_t site, const char *name, uint64_t id)
{
    record_word(site, name, ROW_TASK_BEGIN, id);
}

void evlog_task_step_(uintptr_t site, const char *name, uint64_t id)
{
    record_word(site, name, ROW_TASK_STEP, id);
}

void evlog_task_end_(uintptr_t site, const char *name, uint64_t id)
{
    record_word(site, name, ROW_TASK_END, id);
}

void evlog_lock_wait_(uintptr_t site, const char *name, const void *lock)
{
    record_word_with_stack(site, name, ROW_LOCK_WAIT, (uintptr_t)lock, CALLER);
}

void evlog_lock_acquired_(uintptr_t site, const char *name, const void *lock)
{
    if (UNLIKELY(evlog_self.waits || hold_may_need_stack(lock)))
        record_word_with_stack(site, name, ROW_LOCK_ACQUIRED, (uintptr_t)lock, CALLER);
    else
        record_word(site, name, ROW_LOCK_ACQUIRED, (uintptr_t)lock);
}

void evlog_lock_failed_(uintptr_t site, const char *name, const void *lock)
{
    record_word_with_stack(site, name, ROW_LOCK_FAILED, (uintptr_t)lock, CALLER);
}

void evlog_lock_released_(uintptr_t site, const void *lock)
{
    if (UNLIKELY(hold_may_need_stack(lock)))
        record_word_with_stack(site, no_text, ROW_LOCK_RELEASED, (uintptr_t)lock, CALLER);
    else
        record_word(site, no_text, ROW_LOCK_RELEASED, (uintptr_t)lock);
}

void evlog_recording_released_(const void *lock, const void *taken_from)
{
    if (!EVLOG_ON_)
        return;
    if (LIKELY(!hold_may_need_stack(lock))) {
        record_word(EVLOG_NO_SITE_, no_text, ROW_LOCK_RELEASED, (uintptr_t)lock);
        return;
    }
    evlog_stack_set_holder(taken_from);
    record_word_with_stack(EVLOG_NO_SITE_, no_text, ROW_LOCK_RELEASED, (uintptr_t)lock, CALLER);
    evlog_stack_set_holder(NULL);
}

void evlog_alloc_(uintptr_t site, const char *name, const void *address, size_t requested,
                  size_t usable)
{
    if (UNLIKELY(stacks_may_be_on()))
        record_alloc_with_stack(site, name, address, requested, usable, CALLER);
    else
        record_words(site, name, ROW_ALLOC, 3,
                     (uint64_t[3]){(uintptr_t)address, requested, usable});
}

void evlog_free_(uintptr_t site, const char *name, const void *address)
{
    record_word(site, name, ROW_FREE, (uintptr_t)address);
}

void evlog_memory_(uintptr_t site, size_t heap_bytes, size_t rss_bytes)
{
    record_words_slowly(site, no_text, heap_bytes, rss_bytes, 0, (struct word_row){ROW_MEMORY, 2});
}

void evlog_call_begin_(uintptr_t site, const char *name, enum evlog_wait wait)
{
    record_word(site, name, ROW_CALL_BEGIN, wait);
}

void evlog_call_end_(uintptr_t site, int error)
{
    if (UNLIKELY(stacks_may_be_on()))
        record_word_with_stack(site, no_text, ROW_CALL_END, (uint64_t)error, CALLER);
    else
        record_word(site, no_text, ROW_CALL_END, (uint64_t)error);
}
