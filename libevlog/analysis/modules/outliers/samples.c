/* Samples the phases of each name, with what each spent its time in. */
#include "analysis/modules/outliers/samples.h"

#include "analysis/figures/histogram.h"
#include "analysis/module.h"

#define SAMPLES_IN_STRATUM 64
#define STRATA_IN_OCTAVE_BITS 2
#define ENDS_AT_A_TIME 128

/* Past this, the samples grow no more, and a range of durations that is new gets none. */
#define MAX_SAMPLE_BYTES (32 << 20)

/* Less than this may be no more than the two clocks' noise. */
#define LEAST_OFF_CPU_NS 20000

struct sampler {
    struct buffer names; /* of struct sampled_phases */
    size_t bytes;
};

/* What has happened so far inside an open phase. A weighted majority vote finds its main part. */
struct phase_contents {
    struct inner_part leader;
    int64_t leader_ns;
    int64_t lead_ns;
    int64_t off_cpu_ns;
};

struct sampled_thread {
    struct buffer contents; /* by the depth inside the phase, so that the first is of no phase */
    bool has_reading;
    int64_t reading;
    int64_t reading_ns;
};

/*
 * A sample is the phases with the highest lots. A lot depends on nothing but its phase, so the
 * sample is the same in whatever order, and on however many cores, the threads are read.
 */
static inline uint64_t lot_of(const struct evlog_event *end)
{
    return hash_pair(hash_pair((uint64_t)end->time_ns, (uint64_t)end->value), end->thread->tid);
}

static struct stratum *extend_strata(struct sampler *sampler, struct analysis_context *context,
                                     struct sampled_phases *phases, uint32_t number)
{
    struct buffer *strata = &phases->strata;
    size_t size = strata->size;

    if (sampler->bytes > MAX_SAMPLE_BYTES)
        return NULL;
    if (size && number < phases->first_stratum) {
        size_t added = (phases->first_stratum - number) * sizeof(struct stratum);

        if (!allocated(context, evlog_buffer_extend(strata, added)))
            return NULL;
        memmove(strata->data + added, strata->data, size);
        memset(strata->data, 0, added);
    }
    if (!size || number < phases->first_stratum)
        phases->first_stratum = number;

    struct stratum *stratum =
        item_at(context, strata, number - phases->first_stratum, sizeof *stratum);

    sampler->bytes += strata->size - size;
    return stratum;
}

/* Returns NULL if there is no memory or no room for it. */
static inline struct stratum *stratum_at(struct sampler *sampler, struct analysis_context *context,
                                         struct sampled_phases *phases, uint32_t number)
{
    size_t index = number - phases->first_stratum;

    return index < BUFFER_COUNT(&phases->strata, struct stratum)
               ? &BUFFER_ITEMS(&phases->strata, struct stratum)[index]
               : extend_strata(sampler, context, phases, number);
}

/* Returns a cleared place among the samples, which are in the order of their lots, or NULL. */
static struct sample *make_place(struct sampler *sampler, struct analysis_context *context,
                                 struct stratum *stratum, uint64_t lot)
{
    size_t size = BUFFER_COUNT(&stratum->samples, struct sample);
    bool is_full = size >= SAMPLES_IN_STRATUM || sampler->bytes > MAX_SAMPLE_BYTES;

    if (is_full ? !size : !item_at(context, &stratum->samples, size++, sizeof(struct sample)))
        return NULL;

    struct sample *samples = BUFFER_ITEMS(&stratum->samples, struct sample),
                  *place = samples + size - 1;
    if (is_full && lot <= place->lot)
        return NULL;
    sampler->bytes += is_full ? 0 : sizeof *place;
    sampler->bytes -= place->phase.sizes[0] + place->phase.sizes[1];
    free(place->phase.payloads);
    for (; place > samples && place[-1].lot < lot; place--)
        place[0] = place[-1];
    *place = (struct sample){.lot = lot};
    if (is_full)
        stratum->least_lot = samples[size - 1].lot;
    return place;
}

static void take_sample(struct sampler *sampler, const struct event_run *run,
                        struct stratum *stratum, const struct evlog_event *end,
                        const struct phase_contents *contents)
{
    struct sample *sample = make_place(sampler, run->context, stratum, lot_of(end));

    if (!sample)
        return;
    require(run->context, evlog_phase_copy(&sample->phase, run->thread, end));
    sample->main_part =
        contents->leader_ns > end->value / 2 ? contents->leader : (struct inner_part){0};
    sample->was_off_cpu = contents->off_cpu_ns > larger(end->value / 2, LEAST_OFF_CPU_NS);
    sampler->bytes += sample->phase.sizes[0] + sample->phase.sizes[1];
}

static inline void count_phase(struct sampler *sampler, const struct event_run *run,
                               struct stratum *stratum, const struct evlog_event *end,
                               const struct phase_contents *contents)
{
    stratum->count++;
    if (UNLIKELY(lot_of(end) >= stratum->least_lot))
        take_sample(sampler, run, stratum, end, contents);
}

static inline void vote(struct phase_contents *contents, struct inner_part part, int64_t ns)
{
    if (contents->leader.name && part.name && contents->leader.name->index == part.name->index &&
        contents->leader.cause == part.cause) {
        add_figure(&contents->leader_ns, ns);
        add_figure(&contents->lead_ns, ns);
    } else if (ns >= contents->lead_ns) {
        contents->leader = part;
        contents->leader_ns = ns;
        contents->lead_ns = ns - contents->lead_ns;
    } else {
        contents->lead_ns -= ns;
    }
}

static inline uint32_t stratum_number(int64_t duration_ns)
{
    return bucket_of((double)duration_ns + DURATION_OFFSET) >>
           (BUCKET_BITS - STRATA_IN_OCTAVE_BITS);
}

/* Tells the enclosing phase, whose contents come before `own`, of one that has ended. */
static inline void pass_outward(struct phase_contents *own, const struct evlog_event *end)
{
    bool is_leaf = !own->leader.name && !own->off_cpu_ns;

    if (end->depth && !is_leaf && own->leader_ns > end->value / 2)
        vote(own - 1, own->leader, own->leader_ns);
    else if (end->depth)
        vote(own - 1, (struct inner_part){end->name, EVLOG_OUTLIER_PHASE}, end->value);
    if (is_leaf)
        return;
    add_figure(&own[-1].off_cpu_ns, own->off_cpu_ns);
    *own = (struct phase_contents){0};
}

static void end_phase(struct sampler *sampler, const struct event_run *run,
                      const struct evlog_event *end)
{
    struct sampled_thread *thread = run->thread_state;
    struct phase_contents *own =
        item_at(run->context, &thread->contents, end->depth + 1U, sizeof *own);
    struct sampled_phases *phases =
        row_of(run->context, &sampler->names, end->name, sizeof *phases);

    if (own && phases && end->value >= 0) {
        struct stratum *stratum =
            stratum_at(sampler, run->context, phases, stratum_number(end->value));

        if (stratum)
            count_phase(sampler, run, stratum, end, own);
        pass_outward(own, end);
    } else if (own) {
        *own = (struct phase_contents){0};
    }
}

/* A reading follows each long gap, so the time off the CPU belongs to the phase that is open. */
static void read_cpu(struct sampled_thread *thread, struct phase_contents *contents,
                     const struct evlog_event *event)
{
    uint64_t elapsed = (uint64_t)event->time_ns - (uint64_t)thread->reading_ns;
    uint64_t used = (uint64_t)event->value - (uint64_t)thread->reading;

    if (thread->has_reading && elapsed > used)
        add_figure(&contents->off_cpu_ns, larger((int64_t)(elapsed - used), 0));
    thread->has_reading = true;
    thread->reading = event->value;
    thread->reading_ns = event->time_ns;
}

static void add_inner_event(const struct event_run *run, const struct evlog_event *event)
{
    struct sampled_thread *thread = run->thread_state;
    struct phase_contents *contents =
        item_at(run->context, &thread->contents, event->depth, sizeof *contents);

    if (event->kind == EVLOG_THREAD_END)
        evlog_buffer_free(&thread->contents);
    else if (event->kind == EVLOG_LOST)
        thread->has_reading = false;
    else if (contents && event->kind == EVLOG_CPU)
        read_cpu(thread, contents, event);
    else if (contents && event->opener)
        vote(contents,
             (struct inner_part){event->opener->name, event->kind == EVLOG_CALL_END
                                                          ? EVLOG_OUTLIER_CALL
                                                          : EVLOG_OUTLIER_LOCK},
             larger(evlog_event_duration(event), 0));
}

#define INNER_KINDS                                                                           \
    (KIND_BIT(EVLOG_CALL_END) | KIND_BIT(EVLOG_LOCK_ACQUIRED) | KIND_BIT(EVLOG_LOCK_FAILED) | \
     KIND_BIT(EVLOG_CPU) | KIND_BIT(EVLOG_LOST) | KIND_BIT(EVLOG_THREAD_END))

/* An end whose name and range of durations have their rows. */
struct ordinary_end {
    const struct evlog_event *event;
    struct stratum *stratum;
};

/* Lists ends from `*next` on, up to any event that is not ordinary, and returns their count. */
static size_t list_ordinary(const struct sampler *sampler, const struct event_run *run,
                            const struct evlog_event **next, struct ordinary_end *ends)
{
    const struct sampled_thread *thread = run->thread_state;
    const struct buffer names = sampler->names;
    const size_t depths = BUFFER_COUNT(&thread->contents, struct phase_contents);
    const struct evlog_event *event = *next, *const end = run->end;
    size_t count = 0;

    for (; event < end && count < ENDS_AT_A_TIME; event++) {
        if (event->kind != EVLOG_END) {
            if (UNLIKELY(KIND_BIT(event->kind) & INNER_KINDS))
                break;
            continue;
        }

        const struct sampled_phases *phases = row_find(&names, event->name);
        if (UNLIKELY(!phases || !event->opener || event->value < 0 || event->depth + 1U >= depths))
            break;

        size_t offset =
            (stratum_number(event->value) - phases->first_stratum) * sizeof(struct stratum);
        if (UNLIKELY(offset >= phases->strata.size))
            break;
        ends[count++] =
            (struct ordinary_end){event, (struct stratum *)(phases->strata.data + offset)};
    }
    *next = event;
    return count;
}

/*
 * Does what end_phase() does for as long as the ends are ordinary, and returns the next event.
 * It finds their strata first, since a CPU holds loads back behind a store whose address is still
 * being worked out.
 */
static const struct evlog_event *add_ordinary(struct sampler *sampler, const struct event_run *run,
                                              const struct evlog_event *next)
{
    const struct sampled_thread *thread = run->thread_state;
    struct phase_contents *const by_depth = BUFFER_ITEMS(&thread->contents, struct phase_contents);
    struct ordinary_end ends[ENDS_AT_A_TIME];
    size_t count = list_ordinary(sampler, run, &next, ends);

    for (const struct ordinary_end *end = ends; end < ends + count; end++) {
        struct phase_contents *own = &by_depth[end->event->depth + 1];

        count_phase(sampler, run, end->stratum, end->event, own);
        pass_outward(own, end->event);
    }
    return next;
}

static void add_any(struct sampler *sampler, const struct event_run *run,
                    const struct evlog_event *event)
{
    if (event->kind == EVLOG_END && event->opener)
        end_phase(sampler, run, event);
    else if (KIND_BIT(event->kind) & INNER_KINDS)
        add_inner_event(run, event);
}

/* It stands for those that were passed over, and is no part of the phase around it. */
static void count_short_phase(struct sampler *sampler, const struct event_run *run,
                              const struct evlog_event *end)
{
    struct sampled_phases *phases =
        row_of(run->context, &sampler->names, end->name, sizeof *phases);
    struct stratum *stratum =
        phases ? stratum_at(sampler, run->context, phases, stratum_number(end->value)) : NULL;

    if (stratum) {
        stratum->count += THINNING - 1;
        count_phase(sampler, run, stratum, end, &(struct phase_contents){0});
    }
}

static void add_notable(struct sampler *sampler, const struct event_run *run)
{
    for (size_t i = 0; i < run->notable_count; i++) {
        const struct evlog_event *event = run->notable[i];

        if (event->kind == EVLOG_END && event->opener && (uint64_t)event->value < SHORT_PHASE_NS)
            count_short_phase(sampler, run, event);
        else
            add_any(sampler, run, event);
    }
}

static void add(void *state, const struct event_run *run)
{
    if (run->notable) {
        add_notable(state, run);
        return;
    }
    for (const struct evlog_event *event = run->first;
         (event = add_ordinary(state, run, event)) < run->end; event++)
        add_any(state, run, event);
}

static void merge_stratum(struct sampler *sampler, struct analysis_context *context,
                          struct stratum *into, struct stratum *from)
{
    into->count += from->count;
    for (size_t i = 0; i < BUFFER_COUNT(&from->samples, struct sample); i++) {
        struct sample *sample = &BUFFER_ITEMS(&from->samples, struct sample)[i];
        struct sample *place = make_place(sampler, context, into, sample->lot);

        if (place) {
            *place = *sample;
            sampler->bytes += sample->phase.sizes[0] + sample->phase.sizes[1];
        } else {
            free(sample->phase.payloads);
        }
    }
    evlog_buffer_free(&from->samples);
}

static void merge(void *into, void *from, struct analysis_context *context)
{
    struct sampler *sampler = into;

    for (EACH_ROW(struct sampled_phases, part, &((struct sampler *)from)->names)) {
        struct sampled_phases *sum = row_of(context, &sampler->names, part->name, sizeof *sum);

        for (uint32_t i = 0; sum && i < BUFFER_COUNT(&part->strata, struct stratum); i++) {
            struct stratum *added = &BUFFER_ITEMS(&part->strata, struct stratum)[i];
            struct stratum *stratum = stratum_at(sampler, context, sum, part->first_stratum + i);

            if (stratum)
                merge_stratum(sampler, context, stratum, added);
        }
    }
}

static void free_strata(struct buffer *strata)
{
    for (size_t i = 0; i < BUFFER_COUNT(strata, struct stratum); i++) {
        struct buffer *samples = &BUFFER_ITEMS(strata, struct stratum)[i].samples;

        for (size_t j = 0; j < BUFFER_COUNT(samples, struct sample); j++)
            free(BUFFER_ITEMS(samples, struct sample)[j].phase.payloads);
        evlog_buffer_free(samples);
    }
    evlog_buffer_free(strata);
}

/* The names whose slow phases lose most time come first. A name's causes keep together. */
static int by_importance(const void *first, const void *second)
{
    const struct evlog_outlier *a = first, *b = second;

    if (a->name != b->name)
        return a->excess_ns != b->excess_ns ? larger_first(a->excess_ns, b->excess_ns)
                                            : evlog_name_order(a->name, b->name);

    /* Causes that are about as clear come in the order of the enum, which has the fields first. */
    int order = larger_first(lround(10 * (a->slow_share - a->rest_share)),
                             lround(10 * (b->slow_share - b->rest_share)));

    return order                  ? order
           : a->cause != b->cause ? (int)a->cause - (int)b->cause
                                  : strcmp(a->subject, b->subject);
}

static void finish(void *state, struct analysis_context *context)
{
    struct sampler *sampler = state;
    struct buffer outliers = {0};
    size_t name_count = 0;

    for (EACH_ROW(struct sampled_phases, phases, &sampler->names))
        name_count += phases->strata.size != 0;
    for (EACH_ROW(struct sampled_phases, phases, &sampler->names)) {
        evlog_find_causes(context, phases, name_count, &outliers);
        free_strata(&phases->strata);
    }
    TAKE_ROWS(context, context->summary.outliers, &outliers, by_importance);
    evlog_buffer_free(&sampler->names);
}

const struct analysis_module evlog_outliers_module = {
    .kinds = KIND_BIT(EVLOG_END) | INNER_KINDS,
    .state_size = sizeof(struct sampler),
    .thread_state_size = sizeof(struct sampled_thread),
    .add = add,
    .merge = merge,
    .finish = finish,
};
