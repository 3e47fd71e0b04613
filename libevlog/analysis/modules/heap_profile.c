/*
 * A GHC heap profile: the bytes of each band at each census. Processes take their censuses at
 * different times, so each has bands of its own. Only the largest census of each slice of time is
 * kept, and the last of all.
 */
#include "analysis/figures/rows.h"
#include "analysis/module.h"
#include "format/ghc.h"

/* A band keeps growing if its mean rises so much from each quarter of the censuses to the next. */
#define QUARTERS 4
#define LEAST_RISE 1.05

struct band {
    struct evlog_heap_band row;
    int64_t open_bytes; /* in the census that is being read */
    int64_t *timeline;
};

struct reading {
    struct band *band;
    int64_t bytes;
};

/* One with no readings is none. */
struct census {
    int64_t time_ns;
    int64_t bytes;
    struct buffer readings;
};

struct profile {
    const struct evlog_process *process;
    struct map by_name;
    struct buffer bands;
    struct buffer slices; /* of struct census, by slice */
    struct census last;
    struct census open;
    bool is_open;
    bool marks_ends; /* GHC does from 8.10 on */
};

struct profiles {
    struct map by_index; /* of the processes */
    struct buffer rows;
};

static struct reading *readings_end(const struct census *census)
{
    return BUFFER_ITEMS(&census->readings, struct reading) +
           BUFFER_COUNT(&census->readings, struct reading);
}

/* The head of a for statement over a census's readings. */
#define EACH_READING(census)                                                     \
    struct reading *reading = BUFFER_ITEMS(&(census)->readings, struct reading); \
    reading &&reading < readings_end(census);                                    \
    reading++

static bool start(void *state, struct analysis_context *context)
{
    (void)state;
    return ghc_is_among_inputs(context->reader);
}

static struct profile *profile_of(struct profiles *profiles, struct analysis_context *context,
                                  const struct evlog_process *process)
{
    struct profile *profile = evlog_row_by_keys(context, &profiles->by_index, process->index, 0,
                                                &profiles->rows, sizeof *profile);

    if (profile)
        profile->process = process;
    return profile;
}

static struct band *band_of(struct profile *profile, struct analysis_context *context,
                            struct span name)
{
    return evlog_row_by_text(context, &profile->by_name, name, &profile->bands,
                             sizeof(struct band));
}

static void copy_census(struct analysis_context *context, struct census *to,
                        const struct census *from)
{
    to->time_ns = from->time_ns;
    to->bytes = from->bytes;
    to->readings.size = 0;
    buffer_append(&to->readings, from->readings.data, from->readings.size);
    require(context, !to->readings.failed);
}

/* Two stacks of cost centres may have one name, so a band may come twice in a census. */
static void add_reading(struct profile *profile, struct analysis_context *context, struct span name,
                        int64_t bytes)
{
    struct band *band = band_of(profile, context, name);

    if (!band || !bytes)
        return;
    if (!band->open_bytes)
        buffer_append(&profile->open.readings, &(struct reading){band, 0}, sizeof(struct reading));
    require(context, !profile->open.readings.failed);
    add_figure(&band->open_bytes, bytes);
    add_figure(&profile->open.bytes, bytes);
}

static void close_census(struct profile *profile, struct analysis_context *context, bool is_whole)
{
    struct census *census = &profile->open;

    for (EACH_READING(census)) {
        struct band *band = reading->band;

        reading->bytes = band->open_bytes;
        band->open_bytes = 0;
        if (is_whole)
            band->row.peak_bytes = larger(band->row.peak_bytes, reading->bytes);
    }
    if (is_whole && census->bytes) {
        struct census *kept =
            item_at(context, &profile->slices, slice_index(&context->summary, census->time_ns),
                    sizeof *kept);

        if (kept && census->bytes > kept->bytes)
            copy_census(context, kept, census);
        if (census->time_ns >= profile->last.time_ns)
            copy_census(context, &profile->last, census);
    }
    census->readings.size = 0;
    census->bytes = 0;
    profile->is_open = false;
}

static int64_t figure_of(const struct evlog_event *event, const char *field, int64_t most)
{
    uint64_t value = ghc_field(event, field).unsigned_value;

    return value > (uint64_t)most ? most : (int64_t)value;
}

/* An info table's name comes before its address, which is the label. */
static struct span name_of(const struct evlog_event *sample)
{
    struct span name = ghc_text_field(sample, "name");

    name = name.size ? name : ghc_text_field(sample, "stack");
    return name.size ? name : ghc_text_field(sample, "label");
}

static void add_message(struct profile *profile, struct analysis_context *context,
                        const struct evlog_event *event)
{
    if (ghc_is_named(event, GHC_NAME_HEAP_SAMPLE) && profile->is_open) {
        add_reading(profile, context, name_of(event), figure_of(event, "bytes", INT64_MAX));
    } else if (ghc_is_named(event, GHC_NAME_HEAP_CENSUS)) {
        /* A biographical profile is written at the exit, with the times of its censuses. */
        int64_t stated_ns = figure_of(event, "time_ns", INT64_MAX / 4);

        close_census(profile, context, !profile->marks_ends);
        profile->open.time_ns =
            stated_ns ? smaller(profile->process->offset_ns + stated_ns, event->time_ns)
                      : event->time_ns;
        profile->is_open = true;
    } else if (ghc_is_named(event, GHC_NAME_HEAP_CENSUS_DONE)) {
        close_census(profile, context, true);
        profile->marks_ends = true;
    }
}

static void add(void *state, const struct event_run *run)
{
    const struct evlog_thread *thread = run->first->thread;
    struct profile *profile = thread->tid == GHC_RUNTIME_TID && ghc_is_runtime(thread)
                                  ? profile_of(state, run->context, thread->process)
                                  : NULL;

    for (const struct evlog_event *event = run->first; profile && event < run->end; event++) {
        if (event->kind == EVLOG_MESSAGE)
            add_message(profile, run->context, event);
        else if (event->kind == EVLOG_LOST || event->kind == EVLOG_THREAD_END)
            close_census(profile, run->context, event->kind != EVLOG_LOST && !profile->marks_ends);
    }
}

static void merge_census(struct profile *into, struct analysis_context *context,
                         const struct census *census)
{
    into->open.time_ns = census->time_ns;
    for (EACH_READING(census))
        add_reading(into, context, span_of(reading->band->row.name), reading->bytes);
    close_census(into, context, true);
}

static void merge(void *into, void *from, struct analysis_context *context)
{
    for (EACH_ROW(struct profile, part, &((struct profiles *)from)->rows)) {
        struct profile *sum = profile_of(into, context, part->process);

        if (!sum)
            return;
        for (size_t i = 0; i < BUFFER_COUNT(&part->slices, struct census); i++)
            merge_census(sum, context, &BUFFER_ITEMS(&part->slices, struct census)[i]);
        merge_census(sum, context, &part->last);
        for (EACH_ROW(struct evlog_heap_band, row, &part->bands)) {
            struct band *band = row->name ? band_of(sum, context, span_of(row->name)) : NULL;

            if (band)
                band->row.peak_bytes = larger(band->row.peak_bytes, row->peak_bytes);
        }
    }
}

/* Returns 0 unless the growth is steady and comes to a hundredth of the heap's peak. */
static int64_t growth_of(const int64_t *timeline, const struct evlog_heap_censuses *censuses)
{
    double means[QUARTERS] = {0};

    if (censuses->count < QUARTERS)
        return 0;
    for (size_t quarter = 0; quarter < QUARTERS; quarter++) {
        size_t first = quarter * censuses->count / QUARTERS;
        size_t end = (quarter + 1) * censuses->count / QUARTERS;

        for (size_t i = first; i < end; i++)
            means[quarter] += (double)timeline[i] / (double)(end - first);
        if (quarter && means[quarter] <= means[quarter - 1] * LEAST_RISE)
            return 0;
    }

    double growth = means[QUARTERS - 1] - means[0];

    return growth >= (double)censuses->bytes[censuses->peak] / 100 && growth < 0x1p63
               ? (int64_t)growth
               : 0;
}

/* Moves the censuses that are kept to the start of `slices`, and returns how many there are. */
static size_t gather_censuses(struct profile *profile, struct analysis_context *context)
{
    struct census *slices = BUFFER_ITEMS(&profile->slices, struct census);
    size_t count = 0;

    for (size_t i = 0; i < BUFFER_COUNT(&profile->slices, struct census); i++) {
        struct census census = slices[i];

        slices[i] = slices[count];
        slices[count] = census;
        count += census.bytes != 0;
    }
    if (!count || slices[count - 1].time_ns == profile->last.time_ns)
        return count;

    struct census *last = item_at(context, &profile->slices, count, sizeof *last);

    if (last)
        copy_census(context, last, &profile->last);
    return count + (last != NULL);
}

static void add_rows(struct profile *profile, struct analysis_context *context, struct buffer *rows)
{
    size_t count = gather_censuses(profile, context), size = count * sizeof(int64_t);
    struct evlog_heap_censuses *censuses = count ? evlog_keep(context, sizeof *censuses) : NULL;
    int64_t *times = censuses ? evlog_keep(context, size) : NULL;
    int64_t *totals = times ? evlog_keep(context, size) : NULL;

    for (EACH_ROW(struct band, band, &profile->bands))
        band->timeline = totals ? evlog_keep(context, size) : NULL;
    if (!totals || context->failed)
        return;
    *censuses = (struct evlog_heap_censuses){profile->process, count, 0, times, totals};
    for (size_t i = 0; i < count; i++) {
        const struct census *census = &BUFFER_ITEMS(&profile->slices, struct census)[i];

        times[i] = census->time_ns;
        totals[i] = census->bytes;
        censuses->peak = totals[i] > totals[censuses->peak] ? i : censuses->peak;
        for (EACH_READING(census))
            reading->band->timeline[i] = reading->bytes;
    }
    for (EACH_ROW(struct band, band, &profile->bands)) {
        band->row.censuses = censuses;
        band->row.timeline = band->timeline;
        band->row.growth_bytes = growth_of(band->timeline, censuses);
        if (band->row.peak_bytes)
            buffer_append(rows, (const void *)&band, sizeof(void *));
    }
    require(context, !rows->failed);
}

static int by_size_at_peak(const void *first, const void *second)
{
    const struct evlog_heap_band *a = first, *b = second;
    int order = larger_first(a->timeline[a->censuses->peak], b->timeline[b->censuses->peak]);

    order = order ? order : larger_first(a->peak_bytes, b->peak_bytes);
    order = order ? order : strcmp(a->name, b->name);
    return order ? order : larger_first(b->censuses->process->index, a->censuses->process->index);
}

static void finish(void *state, struct analysis_context *context)
{
    struct profiles *profiles = state;
    struct buffer rows = {0};

    for (EACH_ROW(struct profile, profile, &profiles->rows)) {
        add_rows(profile, context, &rows);
        for (size_t i = 0; i < BUFFER_COUNT(&profile->slices, struct census); i++)
            evlog_buffer_free(&BUFFER_ITEMS(&profile->slices, struct census)[i].readings);
        evlog_buffer_free(&profile->slices);
        evlog_buffer_free(&profile->last.readings);
        evlog_buffer_free(&profile->open.readings);
        evlog_buffer_free(&profile->bands);
        evlog_map_free(&profile->by_name);
    }
    TAKE_ROWS(context, context->summary.heap_profile, &rows, by_size_at_peak);
    evlog_buffer_free(&profiles->rows);
    evlog_map_free(&profiles->by_index);
}

const struct analysis_module evlog_heap_profile_module = {
    .kinds = KIND_BIT(EVLOG_MESSAGE) | KIND_BIT(EVLOG_LOST) | KIND_BIT(EVLOG_THREAD_END),
    .state_size = sizeof(struct profiles),
    .start = start,
    .add = add,
    .merge = merge,
    .finish = finish,
};
