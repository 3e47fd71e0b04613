#include "writer/emit/phase_stack.h"

#include "base/figures.h"
#include "base/pages.h"
#include "writer/emit/interruption.h"
#include "writer/emit/phases.h"

#define FIRST_MAPPED_ENTRIES 128

/* Each thread numbers its scopes in a range of this size. */
#define SERIALS_OF_A_THREAD ((uint64_t)1 << 36)

/* The entries belong to an earlier trace until evlog_phases_start() has run. */
static struct open_phase *current_top(void)
{
    struct phase_stack *stack = &evlog_self.phases;

    return stack->trace == (uint32_t)evlog_self.epoch ? stack->top : stack->floor;
}

size_t evlog_phases_depth(void)
{
    const struct phase_stack *stack = &evlog_self.phases;

    return current_top() == stack->floor
               ? 0
               : (size_t)(stack->top - stack->floor) - stack->hidden_count;
}

uint8_t *evlog_phases_put(uint8_t *at, uint64_t clock_offset, bool all_unknown)
{
    for (const struct open_phase *phase = evlog_self.phases.floor; phase != current_top();) {
        if ((++phase)->state != PHASE_OPEN)
            continue;

        bool unknown = all_unknown || phase->raw == UNKNOWN_TICK;
        at = put_fixed(at, unknown ? UNKNOWN_TICK : phase->raw + clock_offset, 8);
        at = put_fixed(at, phase->name, 8);
    }
    return at;
}

void evlog_phases_shift(uint64_t shift)
{
    for (struct open_phase *phase = current_top(); shift && phase != evlog_self.phases.floor;
         phase--)
        phase->raw += phase->raw == UNKNOWN_TICK ? 0 : shift;
}

void evlog_phases_mark_loss(void)
{
    /* Those below a phase that is marked already are too. */
    for (struct open_phase *phase = current_top();
         phase != evlog_self.phases.floor && phase->raw != UNKNOWN_TICK; phase--)
        phase->raw = UNKNOWN_TICK;
}

void evlog_phases_set_ceiling(void)
{
    struct phase_stack *stack = &evlog_self.phases;

    stack->ceiling = stack->floor + smaller(stack->capacity - 1, MAX_DEPTH + stack->hidden_count);
}

void evlog_phases_recount(void)
{
    struct phase_stack *stack = &evlog_self.phases;

    if (!stack->floor)
        return;
    stack->hidden_count = 0;
    for (const struct open_phase *phase = stack->top; phase > stack->floor; phase--)
        stack->hidden_count += phase->state != PHASE_OPEN;
    evlog_phases_set_ceiling();
}

/* Moves the outermost entries that fit. The lock keeps signal handlers from seeing half of it. */
static void move_to(struct open_phase *floor, uint32_t capacity)
{
    struct phase_stack *stack = &evlog_self.phases;
    size_t count = smaller((size_t)(stack->top - stack->floor), capacity - 1);
    struct guard guard;

    evlog_lock(&guard);
    memcpy(floor + 1, stack->floor + 1, count * sizeof *floor);
    if (stack->floor != stack->shallow)
        evlog_pages_free(stack->floor, stack->capacity * sizeof *floor);
    stack->floor = floor;
    stack->top = floor + count;
    stack->capacity = capacity;
    evlog_phases_recount();
    evlog_unlock(&guard);
}

/* A program that skips ends would otherwise fill any stack. */
static void forget_oldest_hidden(void)
{
    struct phase_stack *stack = &evlog_self.phases;
    struct open_phase *kept = stack->floor;
    uint32_t to_forget = stack->hidden_count / 2;

    for (const struct open_phase *phase = stack->floor + 1; phase <= stack->top; phase++) {
        if (phase->state != PHASE_OPEN && to_forget)
            to_forget--;
        else
            *++kept = *phase;
    }
    stack->top = kept;
    evlog_phases_recount();
}

bool evlog_phases_reserve(void)
{
    struct phase_stack *stack = &evlog_self.phases;

    if (stack->top < stack->floor + stack->capacity - 1)
        return true;
    if (stack->capacity == MOST_ENTRIES) {
        forget_oldest_hidden();
        return true;
    }

    uint32_t capacity = (uint32_t)larger(2 * (size_t)stack->capacity, FIRST_MAPPED_ENTRIES);
    struct call_out call_out;
    int saved = errno;

    call_out_begin(&call_out);

    struct open_phase *floor = evlog_pages_new(capacity * sizeof *floor);
    call_out_end(&call_out);
    errno = saved;
    if (floor)
        move_to(floor, capacity);
    return floor != NULL;
}

void evlog_phases_release(void)
{
    struct phase_stack *stack = &evlog_self.phases;

    if (stack->floor && stack->floor != stack->shallow)
        move_to(stack->shallow, 1 + SHALLOW_ENTRIES);
}

void evlog_phases_start(bool inherits)
{
    static _Atomic uint64_t thread_count;
    struct phase_stack *stack = &evlog_self.phases;

    if (!stack->floor) {
        stack->capacity = 1 + SHALLOW_ENTRIES;
        stack->scope_serial = (++thread_count * SERIALS_OF_A_THREAD) | SCOPE_BIT;
        stack->top = stack->floor = stack->shallow;
    }

    const struct open_phase *last = inherits ? stack->top : stack->floor;
    stack->top = stack->floor;
    stack->has_set_aside = false;
    evlog_phases_recount();
    stack->stream = evlog_self.stream->id;
    stack->trace = (uint32_t)evlog_self.epoch;
    for (const struct open_phase *phase = stack->floor + 1; phase <= last; phase++) {
        const struct name *name = phase->state == PHASE_OPEN ? evlog_name_at(phase->name) : NULL;
        bool is_off = name && !name_is_kept(name);
        struct row row;

        if (phase->state == PHASE_OFF || (is_off && !(phase->key & SCOPE_BIT)))
            phase_push_off(name ? (uintptr_t)name->bare : phase->key - KEY_OF_OFF);
        if (!name || is_off)
            continue;
        if (evlog_thread_row(&row, row_tag(ROW_BEGIN, phase->name), 0, NO_EDGE))
            row_publish(&row);
        phase_push(phase->key, phase->name);
    }
    evlog_phases_set_ceiling();
}
