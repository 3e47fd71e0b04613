/*
 * The calls for phases. A thread keeps its open phases, so that the usual end needs no name, each
 * chunk can say what is open at its start, and a forked child can go on with them.
 */
#include "writer/emit/event.h"

ALWAYS_INLINE void push(uint64_t key, uint32_t id, uint32_t scope)
{
    *++evlog_self.top = (struct open_phase){key, evlog_self.last, id, scope};
}

/* A serial number over the depth. A new trace has a new stack, where no old token matches. */
ALWAYS_INLINE uint64_t scope_token(void)
{
    return (uint64_t)evlog_self.top->scope << 32 | thread_depth();
}

ALWAYS_INLINE uint32_t new_scope(void)
{
    /* Odd, and so never the 0 of a plain begin. */
    return (evlog_self.scopes += 2) | 1;
}

/*
 * For a scope whose begin was dropped, and whose end must be too if it comes in the same trace. The
 * reason makes an even serial number, which no phase has, and the epoch stands for the depth.
 */
static uint64_t dropped_token(enum loss_reason reason)
{
    return (2 + 2 * (uint64_t)reason) << 32 | (uint32_t)evlog_self.loss_epoch;
}

/* Returns the token of a scope. */
NOINLINE uint64_t begin_slowly(uint64_t *module, const char *name, const void *data, size_t size,
                               bool is_scope)
{
    uint64_t token = 0;
    uint32_t id;

    if (!evlog_thread_enter())
        return dropped_token(evlog_self.loss_reason);
    if (thread_depth() == MAX_DEPTH) {
        evlog_self.excess_depth++;
        evlog_thread_drop(LOSS_TOO_DEEP, 1);
    } else if (accepts(data, size) && (id = evlog_name_resolve(module, name))) {
        /* It is open even if its row is dropped, since the next chunk will say so. */
        put_row(ROW_BEGIN, id, data, size, OPENING_EDGE);
        push(known_literal(module, name) ? literal_key(module, name) : UINT64_MAX, id,
             is_scope ? new_scope() : 0);
        token = scope_token();
    }
    if (!token)
        token = dropped_token(thread_depth() == MAX_DEPTH ? LOSS_TOO_DEEP : evlog_self.loss_reason);
    evlog_thread_leave();
    return token;
}

ALWAYS_INLINE uint64_t begin(uint64_t *module, const char *name, bool is_scope)
{
    uint64_t key = LIKELY(module) ? literal_key(module, name) : 0, pass;
    const struct literal *literal = LIKELY(module) ? literal_find(key) : NULL;
    uint32_t tag = LIKELY(literal) ? literal_tag(literal, ROW_BEGIN) : 0;
    struct row row;

    if (UNLIKELY(!literal || !try_event(&row, &pass, tag, 0, OPENING_EDGE)))
        return begin_slowly(module, name, NULL, 0, is_scope);
    push(key, tag >> 5, is_scope ? new_scope() : 0);

    uint64_t token = is_scope ? scope_token() : 0;
    finish_event(&row, pass);
    return token;
}

void evlog_begin_(uint64_t *module, const char *name)
{
    begin(module, name, false);
}

uint64_t evlog_scope_begin_(uint64_t *module, const char *name)
{
    return begin(module, name, true);
}

void evlog_begin_with_(uint64_t *module, const char *name, const void *data, size_t size)
{
    const struct literal *literal = known_literal(module, name);
    uint32_t tag = LIKELY(literal) ? literal_tag(literal, ROW_BEGIN) : 0;
    struct row row;
    uint64_t pass;

    if (LIKELY(literal && is_plain(literal, data, size) &&
               try_event(&row, &pass, tag, size, OPENING_EDGE))) {
        copy_small(row.payload, data, size);
        push(literal_key(module, name), tag >> 5, 0);
        finish_event(&row, pass);
    } else {
        begin_slowly(module, name, data, size, false);
    }
}

/* Ends the innermost open phase of a name, as a reader will. */
static void end_named(uint32_t id)
{
    struct open_phase *phase = evlog_self.top, *floor = evlog_self.stream->phases;

    while (phase > floor && phase->name != id &&
           evlog_name_at(phase->name)->text != evlog_name_at(id)->text)
        phase--;
    put_row(ROW_END,
            phase == floor            ? id
            : phase == evlog_self.top ? 0
                                      : phase->name,
            NULL, 0, CLOSING_EDGE);
    if (phase > floor)
        evlog_self.top = phase - 1;
}

static void end_dropped(enum loss_reason reason)
{
    evlog_self.excess_depth -= reason == LOSS_TOO_DEEP && evlog_self.excess_depth > 0;
    evlog_thread_drop(reason, 1);
}

NOINLINE void end_slowly(uint64_t *module, const char *name)
{
    uint32_t id;

    if (!evlog_thread_enter())
        return;
    if (evlog_self.excess_depth)
        end_dropped(LOSS_TOO_DEEP);
    else if ((id = evlog_name_resolve(module, name)))
        end_named(id);
    evlog_thread_leave();
}

/* Ends the innermost phase if it has this key, or else this scope. */
ALWAYS_INLINE bool try_end(bool by_key, uint64_t expected)
{
    struct row row;
    uint64_t pass;

    if (UNLIKELY(!thread_try_enter(&pass)))
        return false;
    /* A thread with room has a stack. */
    if (LIKELY(evlog_self.edge_limit &&
               (by_key ? evlog_self.top->key : evlog_self.top->scope) == expected &&
               row_try(&row, ROW_END, 0, CLOSING_EDGE))) {
        evlog_self.top--;
        finish_event(&row, pass);
        return true;
    }
    thread_leave(pass);
    return false;
}

void evlog_end_(uint64_t *module, const char *name)
{
    if (UNLIKELY(!module || !try_end(true, literal_key(module, name))))
        end_slowly(module, name);
}

NOINLINE void end_scope_slowly(uint64_t token)
{
    uint32_t serial = (uint32_t)(token >> 32);

    if (!evlog_thread_enter())
        return;
    if (serial % 2 == 0) {
        if ((uint32_t)token == (uint32_t)evlog_self.epoch)
            end_dropped((enum loss_reason)(serial / 2 - 1));
    } else if ((uint32_t)token <= thread_depth()) {
        const struct open_phase *phase = evlog_self.stream->phases + (uint32_t)token;

        /* It takes more than one end only if a phase of the same name was left open inside. */
        while (phase <= evlog_self.top && phase->scope == serial) {
            evlog_self.excess_depth = 0;
            end_named(phase->name);
        }
    }
    evlog_thread_leave();
}

void evlog_scope_end_(uint64_t scope)
{
    if (UNLIKELY(!try_end(false, scope >> 32)))
        end_scope_slowly(scope);
}
