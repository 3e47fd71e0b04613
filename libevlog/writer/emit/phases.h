/* Begins and ends phases: the parts that each call for them is made of. */
#ifndef EVLOG_WRITER_PHASES_H
#define EVLOG_WRITER_PHASES_H

#include "writer/emit/event.h"

/* Every serial of a scope has this, and no address of a name does. */
#define SCOPE_BIT ((uint64_t)1 << 63)

/* The fast path. */

/* There is room for the entry, and its row is the thread's latest. */
ALWAYS_INLINE void phase_push(uint64_t key, uint32_t id)
{
    evlog_self.phases.top[1] = (struct open_phase){key, evlog_self.last, id, PHASE_OPEN, 0};
    atomic_signal_fence(memory_order_seq_cst);
    evlog_self.phases.top++;
}

/* Pushes a phase, which is a scope unless `scope` is NULL. */
ALWAYS_INLINE void phase_open(const struct name *name, uint32_t id, struct evlog_scope_ *scope)
{
    if (!scope) {
        phase_push((uintptr_t)name->bare, id);
        return;
    }
    *scope = (struct evlog_scope_){.serial_ = ++evlog_self.phases.scope_serial,
                                   .tick_ = evlog_self.last + evlog_self.clock.offset,
                                   .stream_ = evlog_self.phases.stream,
                                   .name_ = id,
                                   .epoch_ = (uint32_t)evlog_self.epoch};
    phase_push(scope->serial_, id);
}

/* As try_event(), for a begin. The caller fills in the payload and calls finish_event(). */
ALWAYS_INLINE bool phase_try_begin(struct row *row, uint64_t *pass, const struct name *name,
                                   size_t size, struct evlog_scope_ *scope)
{
    uint32_t tag = name_tag(name, ROW_BEGIN);

    if (UNLIKELY((scope && atomic_load_explicit(&name->migrates, memory_order_relaxed)) ||
                 !thread_try_enter(pass)))
        return false;
    if (LIKELY(evlog_self.phases.top != evlog_self.phases.ceiling &&
               row_try(row, tag, size, OPENING_EDGE))) {
        phase_open(name, head_name(tag), scope);
        return true;
    }
    thread_leave(*pass);
    return false;
}

/* The same for an end, if the innermost phase has this key: a bare name, or a scope's serial. */
ALWAYS_INLINE bool phase_try_end(struct row *row, uint64_t *pass, uint64_t key, uint32_t tag,
                                 size_t size)
{
    if (UNLIKELY(!thread_try_enter(pass)))
        return false;
    /* A thread that has a limit has a stack. */
    if (LIKELY(evlog_self.edge_limit && evlog_self.phases.top->key == key &&
               row_try(row, tag, size, CLOSING_EDGE))) {
        evlog_self.phases.top--;
        return true;
    }
    thread_leave(*pass);
    return false;
}

/* The slow path, for a thread that has entered. */

/* Begins a phase, which is a scope unless `scope` is NULL. `traits` may be NULL. */
void evlog_phase_begin(uintptr_t site, const char *text, const struct name_traits *traits,
                       const void *data, size_t size, struct evlog_scope_ *scope);

/* Ends the innermost open phase of this text. */
void evlog_phase_end(uintptr_t site, const char *text, const struct name_traits *traits,
                     const void *data, size_t size);

/* Ends a scope that was begun on any thread, or does nothing if it has ended or never began. */
void evlog_phase_end_scope(const struct evlog_scope_ *scope);

/* Notes in a scope that its begin was dropped for the thread's latest reason. Needs no entering. */
void evlog_phase_drop_scope(struct evlog_scope_ *scope);

#endif
