/* The slowest phases of each name, with their fields. */
#include "analysis/figures/labels.h"
#include "analysis/figures/rows.h"
#include "analysis/module.h"

struct ranking {
    const struct evlog_name *name;
    int64_t least_ns; /* a faster phase is not among the slowest */
    size_t count;
    struct phase_copy phases[EVLOG_SLOWEST]; /* the slowest first */
};

/* Of equally slow ones the earliest wins, so that the order of the threads does not matter. */
static bool is_slower(int64_t duration_ns, int64_t start_ns, const struct phase_copy *than)
{
    return duration_ns != than->duration_ns ? duration_ns > than->duration_ns
                                            : start_ns < than->start_ns;
}

/* Clears the place of a phase and returns it, or NULL if the phase is not among the slowest. */
static struct phase_copy *make_place(struct ranking *ranking, int64_t duration_ns, int64_t start_ns)
{
    struct phase_copy *phases = ranking->phases;
    size_t place = ranking->count;

    while (place && is_slower(duration_ns, start_ns, &phases[place - 1]))
        place--;
    if (place == EVLOG_SLOWEST)
        return NULL;
    if (ranking->count == EVLOG_SLOWEST)
        free(phases[--ranking->count].payloads);
    memmove(&phases[place + 1], &phases[place], (ranking->count++ - place) * sizeof *phases);
    phases[place] = (struct phase_copy){.duration_ns = duration_ns};
    ranking->least_ns = phases[EVLOG_SLOWEST - 1].duration_ns;
    return &phases[place];
}

/* Passes over the events that cannot change a ranking, with no call and so all in registers. */
static const struct evlog_event *next_candidate(struct buffer rankings,
                                                const struct evlog_event *event,
                                                const struct evlog_event *end)
{
    for (const struct ranking *ranking; event < end; event++)
        if (event->kind == EVLOG_END && UNLIKELY(!(ranking = row_find(&rankings, event->name)) ||
                                                 event->value >= ranking->least_ns))
            break;
    return event;
}

static void rank_phase(struct buffer *rankings, const struct event_run *run,
                       const struct evlog_event *end)
{
    struct ranking *ranking = row_of(run->context, rankings, end->name, sizeof *ranking);
    struct phase_copy *place;

    if (ranking && UNLIKELY(end->value >= ranking->least_ns) && end->opener &&
        (place = make_place(ranking, end->value, start_of(end))))
        require(run->context, evlog_phase_copy(place, run->thread, end));
}

static void add(void *state, const struct event_run *run)
{
    if (run->notable) {
        for (size_t i = 0; i < run->notable_count; i++)
            if (run->notable[i]->kind == EVLOG_END)
                rank_phase(state, run, run->notable[i]);
        return;
    }
    for (const struct evlog_event *event = run->first;
         (event = next_candidate(*(struct buffer *)state, event, run->end)) < run->end; event++)
        rank_phase(state, run, event);
}

static void merge_row(struct analysis_context *context, void *into, void *from)
{
    struct ranking *part = from;

    (void)context;
    for (struct phase_copy *phase = part->phases; phase < part->phases + part->count; phase++) {
        struct phase_copy *place = make_place(into, phase->duration_ns, phase->start_ns);

        if (place)
            *place = *phase;
        else
            free(phase->payloads);
    }
    part->count = 0;
}

static void merge(void *into, void *from, struct analysis_context *context)
{
    evlog_rows_merge(context, into, from, sizeof(struct ranking), merge_row);
}

static struct evlog_slow_phase row_for(struct analysis_context *context,
                                       const struct phase_copy *phase, size_t rank)
{
    struct evlog_value values[EVLOG_MAX_FIELDS];
    struct evlog_event events[2];
    size_t count = evlog_event_fields(evlog_phase_events(phase, events), values);
    struct evlog_label *fields = evlog_keep(context, count * sizeof *fields);

    for (size_t i = 0; fields && i < count; i++)
        fields[i] = evlog_label_of(context, values[i].name, &values[i]);
    return (struct evlog_slow_phase){
        .name = phase->names[0],
        .thread = phase->thread,
        .start_ns = phase->start_ns,
        .duration_ns = phase->duration_ns,
        .rank = (uint32_t)rank,
        .is_cut = phase->is_cut,
        .fields = fields,
        .field_count = count,
    };
}

static int by_duration(const void *first, const void *second)
{
    const struct evlog_slow_phase *a = first, *b = second;

    if (a->duration_ns != b->duration_ns)
        return larger_first(a->duration_ns, b->duration_ns);
    return a->start_ns != b->start_ns ? larger_first(b->start_ns, a->start_ns)
                                      : evlog_name_order(a->name, b->name);
}

static void finish(void *state, struct analysis_context *context)
{
    struct buffer rows = {0};

    for (EACH_ROW(struct ranking, ranking, state)) {
        for (size_t i = 0; i < ranking->count; i++) {
            struct evlog_slow_phase *row = evlog_row_append(context, &rows, sizeof *row);

            if (row)
                *row = row_for(context, &ranking->phases[i], i);
            free(ranking->phases[i].payloads);
        }
    }
    TAKE_ROWS(context, context->summary.slowest_phases, &rows, by_duration);
    evlog_buffer_free(state);
}

const struct analysis_module evlog_slowest_phases_module = {
    .kinds = KIND_BIT(EVLOG_END),
    .state_size = sizeof(struct buffer), /* of rankings, by name */
    .add = add,
    .merge = merge,
    .finish = finish,
};
