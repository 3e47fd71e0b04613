/* Each thread's timeline: the time window in equal slices, and what it did in each. */
#include "analysis/state.h"

uint32_t evlog_slice_index(const struct evlog_summary *summary, int64_t time_ns)
{
    if (time_ns <= summary->from_ns)
        return 0;
    return (uint32_t)smaller((time_ns - summary->from_ns) / summary->slice_ns,
                             summary->slice_count - 1);
}

/* The last slice takes whatever comes after it, as in a trace that grows while it is read. */
int64_t evlog_slice_end(const struct evlog_summary *summary, uint32_t index)
{
    if (index + 1 >= summary->slice_count)
        return INT64_MAX;
    return summary->from_ns + (index + 1) * summary->slice_ns;
}

/* Returns NULL if there is no memory. */
static struct evlog_thread_slice *slice_at(struct thread_state *thread, uint32_t index)
{
    size_t place = index > thread->first_slice ? index - thread->first_slice : 0;
    size_t needed = (place + 1) * sizeof(struct evlog_thread_slice);

    if (needed > thread->slices.size &&
        !allocated(thread->analysis,
                   evlog_buffer_extend(&thread->slices, needed - thread->slices.size)))
        return NULL;
    return &BUFFER_ITEMS(&thread->slices, struct evlog_thread_slice)[place];
}

void evlog_slices_start(struct thread_state *thread)
{
    const struct evlog_summary *summary = &thread->analysis->summary;

    thread->first_slice = thread->slice = evlog_slice_index(summary, thread->start_ns);
    thread->slice_end_ns = evlog_slice_end(summary, thread->slice);
    thread->slice_votes = -1;
}

static void nominate(struct thread_state *thread, const struct evlog_name *phase, int64_t votes)
{
    struct evlog_thread_slice *slice =
        votes > thread->slice_votes ? slice_at(thread, thread->slice) : NULL;

    if (slice) {
        slice->phase = phase;
        thread->slice_votes = votes;
    }
}

/* The node's running time that no slice has yet. The current one's has `extra_ns` more. */
static int64_t take_votes(struct thread_state *thread, struct node *node, int64_t extra_ns)
{
    int64_t self = node->tally.phase.self_ns + (node == thread->current ? extra_ns : 0);
    int64_t votes = self - node->sliced_ns;

    node->sliced_ns = self;
    return votes;
}

/*
 * Gives the slice to the name that ran for most of it, over all the paths to that name. If none
 * ran, it goes to the one that waited.
 */
void evlog_slices_vote(struct thread_state *thread, int64_t extra_ns)
{
    struct buffer *by_name = &thread->analysis->votes;

    nominate(thread, current_phase(thread), 0);
    nominate(thread, NULL, take_votes(thread, &thread->tree.root, extra_ns));
    for (EACH_ROW(struct node, node, &thread->tree.nodes)) {
        size_t needed = ((size_t)node->name_index + 1) * sizeof(int64_t);

        if (needed > by_name->size &&
            !allocated(thread->analysis, evlog_buffer_extend(by_name, needed - by_name->size)))
            return;

        int64_t *votes = &BUFFER_ITEMS(by_name, int64_t)[node->name_index];

        *votes += take_votes(thread, node, extra_ns);
        nominate(thread, node->tally.phase.name, *votes);
    }
    for (EACH_ROW(struct node, node, &thread->tree.nodes))
        BUFFER_ITEMS(by_name, int64_t)[node->name_index] = 0;
}

/*
 * Finishes the slices before `now`. The current phase has all the time from last_ns to then, and
 * spent `off_cpu_ns` of it waiting, evenly for all that is known.
 */
void evlog_slices_advance(struct thread_state *thread, int64_t now, int64_t off_cpu_ns)
{
    const struct evlog_summary *summary = &thread->analysis->summary;
    int64_t gap = now - thread->last_ns;

    for (bool first = true; now >= thread->slice_end_ns && thread->slice + 1 < summary->slice_count;
         first = false) {
        struct divider running = {.amount = gap - off_cpu_ns, .weight = gap};
        int64_t ran_ns = divider_take(&running, thread->slice_end_ns - thread->last_ns);

        if (first)
            evlog_slices_vote(thread, ran_ns);
        else
            nominate(thread, current_phase(thread), take_votes(thread, thread->current, ran_ns));
        thread->slice_end_ns = evlog_slice_end(summary, ++thread->slice);
        thread->slice_votes = -1;
    }
    thread->current->sliced_ns += off_cpu_ns;
    if (off_cpu_ns)
        nominate(thread, current_phase(thread), 0);
}

/* Walks over the slices that a span of time touches. */
struct overlap {
    int64_t from;
    int64_t to;
    int64_t ns; /* how much of the span is in the slice last returned */
};

static struct evlog_thread_slice *next_overlap(struct thread_state *thread, struct overlap *span)
{
    const struct evlog_summary *summary = &thread->analysis->summary;

    if (span->from >= span->to)
        return NULL;

    uint32_t index = evlog_slice_index(summary, span->from);

    span->ns = smaller(span->to, evlog_slice_end(summary, index)) - span->from;
    span->from += span->ns;
    return slice_at(thread, index);
}

void evlog_slices_add_cpu(struct thread_state *thread, int64_t from, int64_t to, int64_t cpu_ns)
{
    struct overlap span = {.from = from, .to = to};
    struct divider cpu = {.amount = cpu_ns, .weight = to - from};

    for (struct evlog_thread_slice *slice; (slice = next_overlap(thread, &span));) {
        add_figure(&slice->cpu_ns, divider_take(&cpu, span.ns));
        slice->measured_ns += span.ns;
    }
}

void evlog_slices_add_lock_wait(struct thread_state *thread, int64_t from, int64_t to)
{
    struct overlap span = {.from = from, .to = to};

    for (struct evlog_thread_slice *slice; (slice = next_overlap(thread, &span));)
        slice->lock_wait_ns += span.ns;
}

void evlog_slices_add_loss(struct thread_state *thread, int64_t now)
{
    struct evlog_thread_slice *slice =
        slice_at(thread, evlog_slice_index(&thread->analysis->summary, now));

    if (slice)
        slice->lost = true;
}

void evlog_slices_report(struct thread_state *thread)
{
    struct evlog_thread_summary *row = thread->row;
    size_t size = thread->slices.size;

    if (row->process && size && (row->slices = allocated(thread->analysis, malloc(size)))) {
        memcpy(row->slices, thread->slices.data, size);
        row->first_slice = thread->first_slice;
        row->slice_count = (uint32_t)BUFFER_COUNT(&thread->slices, struct evlog_thread_slice);
    }
    evlog_buffer_free(&thread->slices);
}
