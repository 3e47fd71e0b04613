/*
 * The stalls of event loops. A thread that polls often is taken to run one, and from the return of
 * one poll to the start of the next it answers nobody. The longest such stretches are its stalls.
 */
#include "analysis/figures/histogram.h"
#include "analysis/figures/sites.h"
#include "analysis/module.h"

#define MAX_STALLS 10
#define SHORTEST_STALL_NS 1000000

/* The samples explain a stall if they come to this much, or to half of it. */
#define TELLING_SAMPLES_NS 10000000

/* A thread with fewer stretches has no usual one to compare with. */
#define FEWEST_STRETCHES 10

enum call_role {
    ROLE_NOT_KNOWN,
    ROLE_POLL,
    ROLE_OTHER
};

struct stretch {
    struct evlog_stall row; /* `frame` is the stack of its longest wait */
    struct sites samples;
};

/* The longest stretches so far, in no order. */
struct longest {
    struct stretch *items; /* from malloc(), with room for MAX_STALLS */
    size_t count;
};

struct stalls {
    struct buffer roles; /* a byte of enum call_role, by name */
    struct longest longest;
};

struct loop {
    struct stretch current; /* its `poll` is NULL unless the thread is between two polls */
    struct histogram durations;
    struct longest longest;
};

/* A filter may have taken polls out, and then the gaps between the others mean nothing. */
static bool start(void *state, struct analysis_context *context)
{
    (void)state;
    return !context->overview->picks_within_threads;
}

static bool is_poll(struct stalls *stalls, struct analysis_context *context,
                    const struct evlog_name *name)
{
    static const char *const polls[] = {"poll",       "ppoll",       "select",      "pselect",
                                        "epoll_wait", "epoll_pwait", "epoll_pwait2"};
    uint8_t *role = item_at(context, &stalls->roles, name->index, 1);

    if (role && *role == ROLE_NOT_KNOWN) {
        *role = ROLE_OTHER;
        for (size_t i = 0; i < sizeof polls / sizeof *polls; i++)
            if (strcmp(name->text, polls[i]) == 0)
                *role = ROLE_POLL;
    }
    return role && *role == ROLE_POLL;
}

static void clear_stretch(struct stretch *stretch)
{
    if (stretch->samples.by_stack.count)
        evlog_sites_free(&stretch->samples);
    stretch->row = (struct evlog_stall){0};
}

/* Keeps the stretch if it is among the longest, and leaves it clear. */
static void offer(struct longest *longest, struct analysis_context *context,
                  struct stretch *stretch)
{
    struct stretch *place = NULL;

    if (!longest->items)
        longest->items = allocated(context, calloc(MAX_STALLS, sizeof *longest->items));
    if (longest->items && longest->count < MAX_STALLS)
        place = &longest->items[longest->count++];
    else
        for (size_t i = 0; i < longest->count; i++)
            if (longest->items[i].row.duration_ns < (place ? place : stretch)->row.duration_ns)
                place = &longest->items[i];
    if (place) {
        const struct stretch shorter = *place;

        *place = *stretch;
        *stretch = shorter;
    }
    clear_stretch(stretch);
}

static void offer_all(struct longest *into, struct analysis_context *context, struct longest *from)
{
    for (size_t i = 0; i < from->count; i++)
        offer(into, context, &from->items[i]);
    from->count = 0;
}

static void free_longest(struct longest *longest)
{
    for (size_t i = 0; i < longest->count; i++)
        clear_stretch(&longest->items[i]);
    free(longest->items);
    *longest = (struct longest){0};
}

/* If so, there may have been polls in it that were not recorded. */
static bool spans_switch(const struct analysis_context *context,
                         const struct evlog_process *process, const struct evlog_stall *stall)
{
    struct evlog_switch change;

    for (size_t i = 0; evlog_reader_switch(context->reader, process, i, &change); i++)
        if (change.time_ns > stall->start_ns)
            return change.time_ns - stall->start_ns <= stall->duration_ns;
    return false;
}

static void end_stretch(struct loop *loop, struct analysis_context *context,
                        const struct evlog_event *poll)
{
    struct evlog_stall *row = &loop->current.row;

    row->duration_ns = larger(poll->time_ns - row->start_ns, 0);
    require(context, histogram_add(&loop->durations, row->duration_ns));
    if (row->duration_ns >= SHORTEST_STALL_NS && !spans_switch(context, poll->thread->process, row))
        offer(&loop->longest, context, &loop->current);
    else
        clear_stretch(&loop->current);
}

static void end_loop(struct stalls *stalls, struct analysis_context *context, struct loop *loop)
{
    bool is_loop = loop->durations.buckets.count >= FEWEST_STRETCHES;
    int64_t usual_ns = evlog_histogram_take(&loop->durations).p50_ns;

    for (size_t i = 0; i < loop->longest.count; i++)
        loop->longest.items[i].row.usual_ns = usual_ns;
    if (is_loop)
        offer_all(&stalls->longest, context, &loop->longest);
    free_longest(&loop->longest);
    clear_stretch(&loop->current);
}

static void add_to_stretch(struct stretch *stretch, struct analysis_context *context,
                           const struct evlog_event *event)
{
    struct evlog_stall *row = &stretch->row;
    bool is_call = closes(event, EVLOG_CALL_BEGIN);

    if (event->kind == EVLOG_SAMPLE) {
        add_figure(&row->sampled_ns, sample_time(event));
        evlog_timed_sites_add(context, &stretch->samples,
                              &(struct evlog_timed_site){.site.stack = evlog_event_stack(event),
                                                         .count = 1,
                                                         .ns = sample_time(event)});
    } else if ((is_call || closes(event, EVLOG_LOCK_WAIT)) && time_open(event) > row->wait_ns) {
        row->wait = event->opener->name;
        row->wait_ns = time_open(event);
        row->frame = evlog_event_stack(is_call ? event : event->opener);
    }
}

#define STALL_KINDS                                                                          \
    (KIND_BIT(EVLOG_CALL_BEGIN) | KIND_BIT(EVLOG_CALL_END) | KIND_BIT(EVLOG_LOCK_ACQUIRED) | \
     KIND_BIT(EVLOG_LOCK_FAILED) | KIND_BIT(EVLOG_SAMPLE) | KIND_BIT(EVLOG_LOST) |           \
     KIND_BIT(EVLOG_THREAD_END))

static void add(void *state, const struct event_run *run)
{
    struct analysis_context *context = run->context;
    struct loop *loop = run->thread_state;
    struct evlog_stall *row = &loop->current.row;

    for (const struct evlog_event *event = run->first; event < run->end; event++) {
        if (!(KIND_BIT(event->kind) & STALL_KINDS))
            continue;
        if (event->kind == EVLOG_THREAD_END) {
            end_loop(state, context, loop);
        } else if (event->kind == EVLOG_LOST) {
            clear_stretch(&loop->current);
        } else if (event->kind == EVLOG_CALL_BEGIN) {
            if (row->poll && is_poll(state, context, event->name))
                end_stretch(loop, context, event);
        } else if (event->kind == EVLOG_CALL_END && is_poll(state, context, event->name)) {
            clear_stretch(&loop->current);
            *row = (struct evlog_stall){run->thread, event->name, .start_ns = event->time_ns};
        } else if (row->poll) {
            add_to_stretch(&loop->current, context, event);
        }
    }
}

static void merge(void *into, void *from, struct analysis_context *context)
{
    offer_all(&((struct stalls *)into)->longest, context, &((struct stalls *)from)->longest);
}

/* Whether `frame` says more than `best` about where the time went. */
static bool is_more_telling(const struct evlog_frame *frame, const struct evlog_frame *best)
{
    if (!best)
        return true;

    int rank = frame->is_own + frame->is_named, best_rank = best->is_own + best->is_named;
    return rank != best_rank ? rank > best_rank : frame->depth > best->depth;
}

/* The innermost function that is in three quarters of the samples, or NULL. */
static const struct evlog_frame *shared_frame(struct analysis_context *context,
                                              const struct evlog_stall *stall)
{
    const struct evlog_frame *best = NULL;
    struct map times = {0}, counted = {0}; /* by function; the second also by site */

    if (stall->sampled_ns < smaller(TELLING_SAMPLES_NS, stall->duration_ns / 2))
        return NULL;
    for (size_t i = 0; i < stall->sites.count; i++) {
        const struct evlog_timed_site *site = stall->sites.at[i];

        for (const struct evlog_frame *frame = site->site.stack; frame; frame = frame->caller) {
            struct map_entry *time = evlog_map_put(&times, frame->function_index, 0);
            struct map_entry *seen = evlog_map_put(&counted, frame->function_index, i);

            if (allocated(context, time) && allocated(context, seen) && !seen->number++)
                time->number += (uint64_t)site->ns;
        }
    }
    for (size_t i = 0; i < stall->sites.count && !context->failed; i++)
        for (const struct evlog_frame *frame = stall->sites.at[i]->site.stack; frame;
             frame = frame->caller)
            if ((int64_t)map_find(&times, frame->function_index, 0)->number >=
                    stall->sampled_ns - stall->sampled_ns / 4 &&
                is_more_telling(frame, best))
                best = frame;
    evlog_map_free(&times);
    evlog_map_free(&counted);
    return best;
}

static int by_duration(const void *first, const void *second)
{
    const struct evlog_stall *a = first, *b = second;

    return a->duration_ns != b->duration_ns ? larger_first(a->duration_ns, b->duration_ns)
                                            : larger_first(b->start_ns, a->start_ns);
}

static void finish(void *state, struct analysis_context *context)
{
    struct stalls *stalls = state;
    struct buffer rows = {0};

    for (size_t i = 0; i < stalls->longest.count; i++) {
        struct stretch *stretch = &stalls->longest.items[i];
        struct evlog_stall *row = evlog_row_append(context, &rows, sizeof *row);

        if (!row)
            break;
        *row = stretch->row;
        row->sites = evlog_timed_sites_take(context, &stretch->samples);
        row->is_waiting = row->wait_ns >= row->duration_ns / 2;
        row->frame = row->is_waiting ? evlog_own_frame(row->frame) : shared_frame(context, row);
    }
    TAKE_ROWS(context, context->summary.stalls, &rows, by_duration);
    free_longest(&stalls->longest);
    evlog_buffer_free(&stalls->roles);
}

const struct analysis_module evlog_stalls_module = {
    .kinds = STALL_KINDS,
    .state_size = sizeof(struct stalls),
    .thread_state_size = sizeof(struct loop),
    .start = start,
    .add = add,
    .merge = merge,
    .finish = finish,
};
