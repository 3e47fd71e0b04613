#include "writer/functions/parking.h"

bool evlog_parking_add(struct parking *parking, uintptr_t key, bool is_fentry)
{
    uint32_t index = has_parked(parking) && parking->count >= MOST_PARKED
                         ? MOST_PARKED
                         : atomic_fetch_add(&parking->count, 1);

    if (index < MOST_PARKED)
        parking->calls[index] = (struct parked_call){
            .key = key, .raw = clock_raw(evlog_self.clock.counter), .is_fentry = is_fentry};
    return index < MOST_PARKED;
}

/* Writes a row at a time that has passed, unless that takes the slow path. Time never goes back. */
static bool try_row_at(uint32_t tag, uint64_t raw)
{
    uint64_t delta = (int64_t)(raw - evlog_self.last) > 0 ? raw - evlog_self.last : 0;
    struct row row;

    if (evlog_self.used + row_length(0) > evlog_self.limit || delta > ROW_MAX_DELTA)
        return false;
    if (delta >= evlog_self.long_gap) {
        evlog_self.cpu_due = true;
        evlog_self.edge_limit = 0;
    }
    evlog_self.last += delta;
    row_start(&row, tag, 0, delta);
    row_publish(&row);
    return true;
}

static void begin(struct parked_call *call, demangler *demangle)
{
    struct function function;

    if (!evlog_function_resolve(call->key, call->is_fentry, demangle, &function))
        return;

    const struct name *name = function.name;
    if (name && name_is_on(name) && evlog_self.phases.top != evlog_self.phases.ceiling &&
        try_row_at(name_tag(name, ROW_BEGIN), call->raw))
        phase_open(name, name_id(name), &call->scope);
    else
        begin_function_scope(name, &call->scope);
}

/* Ends the innermost of the first `count` that is still open. Returns false if none is. */
static bool end_latest(struct parking *parking, uint32_t count, uint64_t raw)
{
    while (count && !parking->calls[count - 1].key)
        count--;
    if (!count)
        return false;

    struct parked_call *call = &parking->calls[count - 1];
    call->key = 0;
    if (call->scope.serial_ && evlog_self.phases.top->key == call->scope.serial_ &&
        try_row_at(ROW_END, raw))
        evlog_self.phases.top--;
    else
        evlog_phase_end_scope(&call->scope);
    return true;
}

/* Another signal may add to them meanwhile. */
void evlog_parking_write(struct parking *parking, demangler *demangle)
{
    uint32_t done = 0, count = parking->count;

    while (count) {
        for (; done < count && done < MOST_PARKED; done++) {
            if (parking->calls[done].key)
                begin(&parking->calls[done], demangle);
            else
                end_latest(parking, done, parking->calls[done].raw);
        }
        /* A handler may have left by a jump. */
        while (end_latest(parking, done, evlog_self.last))
            ;
        if (atomic_compare_exchange_strong(&parking->count, &count, 0))
            break;
    }
}
