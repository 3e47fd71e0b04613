/* Calls that may block: how many, how long, which errors, and in which phases. */
#include "analysis/state.h"

/* A longjmp or a cancellation leaves calls open. Past this many, the oldest is given up. */
#define MAX_OPEN_CALLS 256

/* Larger numbers are no errno. They count as errors, but get no row. */
#define MAX_ERRNO 4095

struct call_tally {
    struct evlog_call_summary call;
    struct histogram durations;
    struct shares phases;
    struct buffer errors;
};

struct open_call {
    struct call_tally *tally;
    const struct evlog_name *phase;
    int64_t begin_ns;
    enum evlog_wait wait;
};

static struct open_call *innermost(const struct thread_state *thread)
{
    size_t count = BUFFER_COUNT(&thread->calls, struct open_call);

    return count ? &BUFFER_ITEMS(&thread->calls, struct open_call)[count - 1] : NULL;
}

static void begin_call(struct thread_state *thread, const struct evlog_event *event)
{
    struct evlog_analysis *analysis = thread->analysis;
    struct buffer *open = &thread->calls;
    struct open_call call = {
        .tally = allocated(analysis, row_of(&analysis->calls, event->name, sizeof *call.tally)),
        .phase = current_phase(thread),
        .begin_ns = thread->last_ns,
        .wait = event->value > 0 && event->value < EVLOG_WAIT_KINDS ? (enum evlog_wait)event->value
                                                                    : EVLOG_WAIT_OTHER,
    };

    if (!call.tally)
        return;
    if (BUFFER_COUNT(open, struct open_call) == MAX_OPEN_CALLS) {
        open->size -= sizeof call;
        memmove(open->data, open->data + sizeof call, open->size);
    }
    buffer_append(open, &call, sizeof call);
    require(analysis, !open->failed);
    call.tally->call.calls++;
    call.tally->call.wait = call.wait;
}

static void count_error(struct evlog_analysis *analysis, struct call_tally *tally, int64_t number)
{
    tally->call.errors++;
    if (number < 0 && number >= -MAX_ERRNO)
        number = -number;
    if (number < 0 || number > MAX_ERRNO)
        return;
    for (EACH_ROW(struct evlog_call_error, error, &tally->errors)) {
        if (error->number == number) {
            error->count++;
            return;
        }
    }

    struct evlog_call_error *error =
        allocated(analysis, evlog_row_append(&tally->errors, sizeof *error));

    if (error)
        *error = (struct evlog_call_error){.number = (int)number, .count = 1};
}

static void add_time(struct evlog_analysis *analysis, const struct open_call *call, int64_t ns)
{
    add_figure(&call->tally->call.total_ns, ns);
    require(analysis,
            evlog_shares_add(&call->tally->phases, &(struct evlog_share){call->phase, 1, ns}));
}

static void end_call(struct thread_state *thread, const struct evlog_event *event)
{
    struct evlog_analysis *analysis = thread->analysis;
    struct open_call *call = innermost(thread);

    if (!call)
        return;
    add_time(analysis, call, thread->last_ns - call->begin_ns);
    require(analysis, histogram_add(&call->tally->durations, thread->last_ns - call->begin_ns));
    if (event->value)
        count_error(analysis, call->tally, event->value);
    thread->calls.size -= sizeof *call;
}

void evlog_calls_add(struct thread_state *thread, const struct evlog_event *event)
{
    evlog_cpu_boundary(thread, event->time_ns);
    if (event->kind == EVLOG_CALL_BEGIN)
        begin_call(thread, event);
    else
        end_call(thread, event);

    const struct open_call *call = innermost(thread);

    thread->call_name = call ? call->tally->call.name : NULL;
    thread->call_wait = call ? call->wait : EVLOG_WAIT_OTHER;
}

void evlog_calls_stop(struct thread_state *thread, int64_t now, enum stop stop)
{
    for (size_t i = 0; i < BUFFER_COUNT(&thread->calls, struct open_call); i++) {
        const struct open_call *call = &BUFFER_ITEMS(&thread->calls, struct open_call)[i];

        add_time(thread->analysis, call, stop == STOP_LOSS ? 0 : now - call->begin_ns);
        if (stop == STOP_CUT_OFF)
            evlog_thread_was_inside(thread, EVLOG_OPEN_CALL, call->tally->call.name,
                                    call->begin_ns);
    }
    evlog_buffer_free(&thread->calls);
    thread->call_name = NULL;
    thread->call_wait = EVLOG_WAIT_OTHER;
}

static int by_count(const void *first, const void *second)
{
    const struct evlog_call_error *a = first, *b = second;

    return a->count != b->count ? larger_first((int64_t)a->count, (int64_t)b->count)
                                : a->number - b->number;
}

static int by_time(const void *first, const void *second)
{
    const struct evlog_call_summary *a = first, *b = second;

    return a->total_ns != b->total_ns ? larger_first(a->total_ns, b->total_ns)
                                      : evlog_name_order(a->name, b->name);
}

void evlog_calls_finish(struct evlog_analysis *analysis)
{
    for (EACH_ROW(struct call_tally, tally, &analysis->calls)) {
        tally->call.durations = evlog_histogram_spread(&tally->durations);
        evlog_histogram_free(&tally->durations);
        TAKE_ROWS(tally->call.by_errno, &tally->errors, by_count);
        require(analysis, evlog_shares_take(&tally->phases, &tally->call.phases));
    }
    TAKE_ROWS(analysis->summary.calls, &analysis->calls, by_time);
}

void evlog_calls_free(struct evlog_summary *summary)
{
    for (size_t i = 0; i < summary->calls.count; i++) {
        FREE_ROWS(summary->calls.at[i]->by_errno);
        FREE_ROWS(summary->calls.at[i]->phases);
    }
    FREE_ROWS(summary->calls);
}
