/* Each thread's timeline: the time window in equal slices, and what it did in each. */
#include "analysis/modules/time/thread_time.h"

/* Returns NULL if there is no memory. */
static struct evlog_thread_slice *slice_at(struct thread_time *thread, uint32_t index)
{
    struct timeline *timeline = &thread->timeline;

    return item_at(thread->context, &timeline->slices,
                   index > timeline->first ? index - timeline->first : 0,
                   sizeof(struct evlog_thread_slice));
}

void evlog_slices_start(struct thread_time *thread)
{
    const struct evlog_summary *summary = &thread->context->summary;

    thread->timeline.first = thread->timeline.current = slice_index(summary, thread->start_ns);
    thread->timeline.end_ns = slice_end(summary, thread->timeline.current);
    thread->timeline.votes = -1;
}

static void nominate(struct thread_time *thread, const struct evlog_name *phase, int64_t votes)
{
    struct evlog_thread_slice *slice =
        votes > thread->timeline.votes ? slice_at(thread, thread->timeline.current) : NULL;

    if (slice) {
        slice->phase = phase;
        thread->timeline.votes = votes;
    }
}

/* The node's running time that no slice has yet. The current one's has `extra_ns` more. */
static int64_t take_votes(struct thread_time *thread, struct node *node, int64_t extra_ns)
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
void evlog_slices_vote(struct thread_time *thread, int64_t extra_ns)
{
    struct buffer *by_name = &thread->totals->votes;

    nominate(thread, thread->current->tally.phase.name, 0);
    nominate(thread, NULL, take_votes(thread, &thread->tree.root, extra_ns));
    for (EACH_ROW(struct node, node, &thread->tree.nodes)) {
        int64_t *votes = item_at(thread->context, by_name, node->name_index, sizeof *votes);

        if (!votes)
            return;
        *votes += take_votes(thread, node, extra_ns);
        nominate(thread, node->tally.phase.name, *votes);
    }
    for (EACH_ROW(struct node, node, &thread->tree.nodes))
        BUFFER_ITEMS(by_name, int64_t)[node->name_index] = 0;
}

/*
 * Finishes the slices before `now`. All the time since last_ns belongs to the current phase, which
 * was off the CPU for `off_cpu_ns` of it. When that was is not known, so it is spread evenly.
 */
void evlog_slices_advance(struct thread_time *thread, int64_t now, int64_t off_cpu_ns)
{
    const struct evlog_summary *summary = &thread->context->summary;
    int64_t gap = now - thread->last_ns;

    for (bool first = true;
         now >= thread->timeline.end_ns && thread->timeline.current + 1 < summary->slice_count;
         first = false) {
        struct divider running = {.amount = gap - off_cpu_ns, .weight = gap};
        int64_t ran_ns = divider_take(&running, thread->timeline.end_ns - thread->last_ns);

        if (first)
            evlog_slices_vote(thread, ran_ns);
        else
            nominate(thread, thread->current->tally.phase.name,
                     take_votes(thread, thread->current, ran_ns));
        thread->timeline.end_ns = slice_end(summary, ++thread->timeline.current);
        thread->timeline.votes = -1;
    }
    thread->current->sliced_ns += off_cpu_ns;
    if (off_cpu_ns)
        nominate(thread, thread->current->tally.phase.name, 0);
}

/* Walks over the slices that a span of time touches. */
struct overlap {
    int64_t from;
    int64_t to;
    int64_t ns; /* how much of the span is in the slice last returned */
};

static struct evlog_thread_slice *next_overlap(struct thread_time *thread, struct overlap *span)
{
    const struct evlog_summary *summary = &thread->context->summary;

    if (span->from >= span->to)
        return NULL;

    uint32_t index = slice_index(summary, span->from);

    span->ns = smaller(span->to, slice_end(summary, index)) - span->from;
    span->from += span->ns;
    return slice_at(thread, index);
}

void evlog_slices_add_cpu(struct thread_time *thread, int64_t from, int64_t to, int64_t cpu_ns)
{
    struct overlap span = {.from = from, .to = to};
    struct divider cpu = {.amount = cpu_ns, .weight = to - from};

    for (struct evlog_thread_slice *slice; (slice = next_overlap(thread, &span));) {
        add_figure(&slice->cpu_ns, divider_take(&cpu, span.ns));
        slice->measured_ns += span.ns;
    }
}

void evlog_slices_add_lock_wait(struct thread_time *thread, int64_t from, int64_t to)
{
    struct overlap span = {.from = from, .to = to};

    for (struct evlog_thread_slice *slice; (slice = next_overlap(thread, &span));)
        slice->lock_wait_ns += span.ns;
}

void evlog_slices_add_loss(struct thread_time *thread, int64_t now)
{
    struct evlog_thread_slice *slice =
        slice_at(thread, slice_index(&thread->context->summary, now));

    if (slice)
        slice->lost = true;
}

void evlog_slices_report(struct thread_time *thread)
{
    struct evlog_thread_summary *row = thread->row;
    size_t size = thread->timeline.slices.size;

    if (row->process && size &&
        (row->slices = evlog_keep_copy(thread->context, thread->timeline.slices.data, size))) {
        row->first_slice = thread->timeline.first;
        row->slice_count =
            (uint32_t)BUFFER_COUNT(&thread->timeline.slices, struct evlog_thread_slice);
    }
    evlog_buffer_free(&thread->timeline.slices);
}
