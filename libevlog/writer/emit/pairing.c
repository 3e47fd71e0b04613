/*
 * The slow path of phases: whatever is not a begin with room, or the end of the innermost phase.
 *
 * The rows of a thread always nest. A scope in a coroutine need not, since it may outlive a phase
 * that began before it. It is then *set aside*: a marked end takes it off the reader's stack, and
 * its real end is a *late end*, which states the duration. A full stack is relieved the same way.
 */
#include "base/figures.h"
#include "writer/emit/phases.h"

#define ELEMENTS(array) (sizeof(array) / sizeof *(array))

/* The serial of a scope whose begin was dropped. Its `name_` is the reason. */
#define DROPPED_SCOPE 0x64726f7070656421

/* No more phases than this, at either end of a full stack, are taken to be really open. */
#define MOST_DISTINCT 64

static bool is_scope(const struct open_phase *phase)
{
    return phase->key & SCOPE_BIT;
}

static const struct name *bare_of(const struct open_phase *phase)
{
    uintptr_t bare = phase->key - (phase->state == PHASE_OFF ? KEY_OF_OFF : KEY_OF_DROPPED);

    if (phase->state == PHASE_DROPPED || phase->state == PHASE_OFF)
        return (const struct name *)bare; /* NOLINT(performance-no-int-to-ptr) */
    return evlog_name_at(phase->name)->bare;
}

/* Takes the innermost open phase off the reader's stack, with a mark that says why. */
static void put_marked_end(uint64_t flags)
{
    struct row row;
    uint64_t mark = MARK_IMPLIED | flags;

    /* While rows are being dropped, the next chunk will say what is open. */
    if (start_row(&row, row_tag(ROW_MARK, 0), sizeof mark, NO_EDGE)) {
        store64(row.payload, mark);
        row_publish(&row);
        evlog_event_put(ROW_END, 0, NULL, 0, NO_EDGE);
    }
}

static void pop(void)
{
    struct phase_stack *stack = &evlog_self.phases;
    bool was_hidden = stack->top->state != PHASE_OPEN;

    stack->top--;
    stack->hidden_count -= was_hidden;
    evlog_phases_set_ceiling();
}

/* Stops the phases inside one that is about to end. */
static void unwind_to(const struct open_phase *phase)
{
    struct phase_stack *stack = &evlog_self.phases;

    for (; stack->top > phase; pop()) {
        stack->has_set_aside |= is_scope(stack->top);
        if (stack->top->state == PHASE_OPEN)
            put_marked_end(is_scope(stack->top) ? MARK_CROSSED : MARK_UNCLOSED);
    }
}

/*
 * A thread is not told when another ends one of its scopes. If it only starts coroutines, their
 * scopes would pile up inside one another. So a new scope of such a name sets the earlier aside.
 */
static void set_aside_earlier(uint32_t id)
{
    const struct phase_stack *stack = &evlog_self.phases;
    const struct open_phase *kept = stack->top;

    for (const struct open_phase *phase = stack->top; is_scope(phase); phase--)
        if (phase->name == id)
            kept = phase - 1;
    unwind_to(kept);
}

static bool has_text(const struct open_phase *first, const struct open_phase *last,
                     const struct name *bare)
{
    for (; first <= last; first++)
        if (bare_of(first) == bare)
            return true;
    return false;
}

/*
 * Makes room in a full stack. The usual cause is a path that skips an end, over and over. So the
 * outer phases stay, up to the first whose text comes again, and the innermost are taken to be
 * alive, up to the first whose text has come already. Those between are shown as unclosed. They are
 * remembered all the same, in case the stack is really that deep and their ends do come.
 */
static void relieve(const struct name *next)
{
    struct phase_stack *stack = &evlog_self.phases;
    struct open_phase *kept = stack->floor, *alive = stack->top + 1;

    while (kept < stack->floor + MOST_DISTINCT &&
           !has_text(kept + 2, stack->top, bare_of(kept + 1)))
        kept++;
    while (alive > stack->top + 1 - MOST_DISTINCT && bare_of(alive - 1) != next->bare &&
           !has_text(alive, stack->top, bare_of(alive - 1)))
        alive--;
    for (struct open_phase *phase = stack->top; phase > kept; phase--) {
        if (phase->state != PHASE_OPEN)
            continue;
        put_marked_end(is_scope(phase) || phase >= alive ? MARK_CROSSED : MARK_UNCLOSED);
        stack->has_set_aside |= is_scope(phase);
        phase->state = PHASE_SET_ASIDE;
        phase->key &= SCOPE_BIT;
        stack->hidden_count++;
    }

    /* A scope carries all that its end needs, so only the plain phases keep their entries. */
    for (const struct open_phase *phase = kept + 1; phase <= stack->top; phase++)
        if (!is_scope(phase))
            *++kept = *phase;
    stack->top = kept;
    evlog_phases_recount();
}

void evlog_phase_drop_scope(struct evlog_scope_ *scope)
{
    *scope = (struct evlog_scope_){.serial_ = DROPPED_SCOPE,
                                   .name_ = evlog_self.loss_reason,
                                   .epoch_ = (uint32_t)evlog_self.loss_epoch};
}

/* Sees to it that the end of a begin that was dropped is dropped too. */
static void drop_begin(const char *text, struct evlog_scope_ *scope)
{
    struct phase_stack *stack = &evlog_self.phases;

    if (scope) {
        evlog_phase_drop_scope(scope);
        return;
    }

    /* If the text is not a name, no phase has it, and its end can do no harm. */
    const struct name *bare = evlog_name_find_bare(text);
    if (bare && evlog_phases_reserve()) {
        stack->top[1] = (struct open_phase){(uintptr_t)bare + KEY_OF_DROPPED, 0, 0, PHASE_DROPPED,
                                            (uint8_t)evlog_self.loss_reason};
        atomic_signal_fence(memory_order_seq_cst);
        stack->top++;
        stack->hidden_count++;
        evlog_phases_set_ceiling();
    }
}

void evlog_phase_begin(uintptr_t site, const char *text, const struct name_traits *traits,
                       const void *data, size_t size, struct evlog_scope_ *scope)
{
    const struct name *name = evlog_name_resolve_even_off(site, text, traits);

    if (name && !name_is_kept(name)) {
        if (!scope && evlog_phases_reserve()) {
            phase_push_off((uintptr_t)name->bare);
            evlog_phases_set_ceiling();
        }
        return;
    }
    if (name && !accepts(data, size))
        name = NULL;
    if (name && scope && name->migrates)
        set_aside_earlier(name_id(name));
    if (name && evlog_self.phases.top == evlog_self.phases.ceiling) {
        if (evlog_phases_depth() == MAX_DEPTH)
            relieve(name);
        if (!evlog_phases_reserve()) {
            evlog_thread_drop(LOSS_NO_MEMORY, 1);
            name = NULL;
        }
    }
    if (!name) {
        drop_begin(text, scope);
        return;
    }

    /* It is open even if its row finds no room, since the next chunk will say so. */
    uint32_t id = name_id(name);
    evlog_event_put(ROW_BEGIN, id, data, size, OPENING_EDGE);
    phase_open(name, id, scope);
}

/* `tick` is that of the begin, or UNKNOWN_TICK. */
static void put_late_end(uint32_t id, uint64_t tick, uint64_t stream, const void *data, size_t size)
{
    struct row row;

    /* The phase ends even if its payload does not fit. */
    if (!accepts("", LATE_END_SIZE + size))
        size = 0;
    if (!start_row(&row, row_tag(ROW_LATE_END, id), LATE_END_SIZE + size, CLOSING_EDGE))
        return;

    int64_t ticks = larger((int64_t)(evlog_self.last + evlog_self.clock.offset - tick), 0);
    int64_t ns =
        tick == UNKNOWN_TICK ? -1 : (int64_t)((double)ticks / evlog_self.clock.ticks_per_ns);
    store64(row.payload, (uint64_t)ns);
    store64(row.payload + 8, stream);
    copy_payload(row.payload + LATE_END_SIZE, data, size);
    row_publish(&row);
}

/* Ends a phase of the stack. The row has the name `id`, which may be 0. */
static void end_phase(const struct open_phase *phase, uint32_t id, const void *data, size_t size)
{
    struct phase_stack *stack = &evlog_self.phases;

    unwind_to(phase);
    if (phase->state == PHASE_OPEN)
        evlog_event_put(ROW_END, id, data, size, CLOSING_EDGE);
    else if (phase->state == PHASE_DROPPED)
        evlog_thread_drop(phase->loss_reason, 1);
    else if (phase->state == PHASE_SET_ASIDE)
        put_late_end(id ? id : phase->name,
                     phase->raw == UNKNOWN_TICK ? UNKNOWN_TICK
                                                : phase->raw + evlog_self.clock.offset,
                     stack->stream, data, size);
    pop();
}

static const struct open_phase *find_text(const struct name *bare)
{
    const struct phase_stack *stack = &evlog_self.phases;

    for (const struct open_phase *phase = stack->top; phase > stack->floor; phase--)
        if (bare_of(phase) == bare)
            return phase;
    return NULL;
}

void evlog_phase_end(uintptr_t site, const char *text, const struct name_traits *traits,
                     const void *data, size_t size)
{
    struct phase_stack *stack = &evlog_self.phases;
    const struct name *name = evlog_name_resolve_quietly(site, text, traits);
    const struct open_phase *phase = find_text(name ? name->bare : evlog_name_find_bare(text));

    if (!phase) {
        if (keeps_stray_ends() && accepts(data, size) &&
            (name || (name = evlog_name_resolve(site, text, traits))))
            evlog_event_put(ROW_END, name_id(name), data, size, CLOSING_EDGE);
        return;
    }
    if (is_scope(phase))
        stack->closed_scopes[stack->next_closed++ % ELEMENTS(stack->closed_scopes)] =
            (uint32_t)phase->key;

    /* The phase ends even if the end cannot keep its own name or its payload. */
    bool is_kept = phase->state != PHASE_DROPPED && phase->state != PHASE_OFF;
    if (is_kept && size && !name)
        evlog_thread_drop(LOSS_NAMES, 1);
    if (is_kept && name && accepts(data, size))
        end_phase(phase, name_id(name), data, size);
    else
        end_phase(phase, 0, NULL, 0);
}

/* For a scope that began on this thread and is no longer on its stack. */
static bool was_closed_by_name(const struct evlog_scope_ *scope)
{
    const struct phase_stack *stack = &evlog_self.phases;

    for (size_t i = 0; i < ELEMENTS(stack->closed_scopes); i++)
        if (stack->closed_scopes[i] == (uint32_t)scope->serial_)
            return true;
    return !stack->has_set_aside;
}

void evlog_phase_end_scope(const struct evlog_scope_ *scope)
{
    const struct phase_stack *stack = &evlog_self.phases;
    bool is_of_this_trace = scope->epoch_ == (uint32_t)evlog_self.epoch;

    if (scope->serial_ == DROPPED_SCOPE && is_of_this_trace && scope->name_ < LOSS_REASONS)
        evlog_thread_drop((enum loss_reason)scope->name_, 1);
    if (!(scope->serial_ & SCOPE_BIT))
        return;

    /* The serials of scopes rise toward the top. A forked child has those of its parent's trace. */
    bool began_here = is_of_this_trace && scope->stream_ == stack->stream;
    for (const struct open_phase *phase = stack->top;
         (began_here || !is_of_this_trace) && phase > stack->floor; phase--) {
        if (phase->key == scope->serial_) {
            end_phase(phase, 0, NULL, 0);
            return;
        }
        if (is_scope(phase) && phase->key < scope->serial_)
            break;
    }
    if (!is_of_this_trace || !scope->name_ || scope->name_ > evlog_names_count() ||
        (began_here && was_closed_by_name(scope)))
        return;

    struct name *name = evlog_name_at(scope->name_);
    if (!began_here && !name->migrates)
        name->migrates = true;
    put_late_end(scope->name_, scope->tick_, scope->stream_, NULL, 0);
}
