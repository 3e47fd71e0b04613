/*
 * The interface of an analysis. A module answers one question from the kinds of event that it asks
 * for, keeps its state to itself, and writes its own part of the summary. To add one, write a file
 * in modules/ that defines evlog_NAME_module, and add a row to ANALYSIS_MODULES.
 *
 * A module that finds no memory sets the context's `failed`, and stays fit to be finished.
 */
#ifndef EVLOG_ANALYSIS_MODULE_H
#define EVLOG_ANALYSIS_MODULE_H

#include "analysis/context.h"
#include "analysis/events.h"

/* They finish in this order, so one may read the results of those before it. */
/* clang-format off */
#define ANALYSIS_MODULES(row) \
    row(time)                 \
    row(profile)              \
    row(stalls)               \
    row(slowest_phases)       \
    row(outliers)             \
    row(groups)               \
    row(messages)             \
    row(counters)             \
    row(tasks)                \
    row(locks)                \
    row(calls)                \
    row(memory)               \
    row(coverage)             \
    row(open_items)           \
    row(gc)                   \
    row(heap_profile)         \
    row(cost_centres)
/* clang-format on */

#define KIND_BIT(kind) (UINT64_C(1) << ((kind) % 64))

/* Neighbouring events of one thread. At least one of them is one that the module wants. */
struct event_run {
    struct analysis_context *context;
    struct evlog_thread_summary *thread; /* its row, which threads past the limit share */
    int64_t thread_start_ns;
    void *thread_state; /* the module's own; it starts zeroed and goes after EVLOG_THREAD_END */
    const struct evlog_event *first;
    const struct evlog_event *end;
    const struct evlog_name *const *phases; /* for enclosing_phase() */

    /* NULL unless the thread is thinned: its events, but for most of those of short phases. */
    const struct evlog_event *const *notable;
    size_t notable_count;
};

/*
 * A thread with every function as a phase has millions that are too short to be slow or to be the
 * cause of anything. Once it has had this many events it is *thinned*: one in THINNING of its short
 * phases is notable, and stands for the others. Counts and times still come from all of them.
 */
#define EVENTS_BEFORE_THINNING 1000000
#define SHORT_PHASE_NS 500
#define THINNING 32

/* The innermost phase around an event of the run, or NULL. A phase is not around its own edges. */
static inline const struct evlog_name *enclosing_phase(const struct event_run *run,
                                                       const struct evlog_event *event)
{
    return run->phases[event - run->first];
}

struct analysis_module {
    uint64_t kinds;    /* of KIND_BIT() */
    unsigned flags;    /* it also wants any event that has one of these */
    size_t state_size; /* the state starts zeroed */
    size_t thread_state_size;

    /* May be NULL. Returns whether the module applies; if not, it gets no other call. */
    bool (*start)(void *state, struct analysis_context *context);

    /* Every thread's last event is an EVLOG_THREAD_END, even if the reading stopped early. */
    void (*add)(void *state, const struct event_run *run);

    /*
     * Adds the figures of another part of the same inputs, all of whose threads have ended. What
     * `from` has from evlog_keep() lasts as long as `into`. NULL if the module has no state.
     */
    void (*merge)(void *into, void *from, struct analysis_context *context);

    /* Fills in its part of the summary, and frees all that it does not have from evlog_keep(). */
    void (*finish)(void *state, struct analysis_context *context);
};

#define DECLARE_MODULE(name) extern const struct analysis_module evlog_##name##_module;
ANALYSIS_MODULES(DECLARE_MODULE)

#endif
