#include "view/index.h"

#include "base/figures.h"

#include <errno.h>
#include <stdio.h>

/*
 * A tile of level 0 holds this many events, so a view that needs a finer grain holds fewer, and is
 * quick to read from the trace. Live bytes can't be read for a part of a trace, so theirs are
 * finer.
 */
#define TILE_EVENTS (1 << 18)
#define TILE_LIVE_READINGS (1 << 15)

/*
 * That reading takes the events of all threads, so a quiet band must not be folded across too many
 * of theirs either. No tile with groups reaches across the end of a round of this many events.
 */
#define ROUND_EVENTS (1 << 22)

/* Past this weight in all, the heavier bands go into tiles early. */
#define MOST_WEIGHT_IN_MEMORY 8000000

/* An answer is coarsened until it weighs no more than this. */
#define MOST_WEIGHT_IN_ANSWER 6000000

/* The page draws what is narrower than this as columns, for which groups are as good. */
#define CELL_PIXELS 3

struct tenant {
    int64_t start_ns;
    uint32_t lane;
    uint32_t earlier; /* as in `latest_tenant`: the one before with the same tid */
};

void index_lock(struct index *index)
{
    pthread_mutex_lock(&index->queue);
    pthread_mutex_lock(&index->lock);
    pthread_mutex_unlock(&index->queue);
}

void index_unlock(struct index *index)
{
    pthread_mutex_unlock(&index->lock);
}

static void note_lane(void *context, const struct evlog_event *event, const struct band *band)
{
    struct index *index = context;
    struct map_entry *entry =
        evlog_map_put(&index->latest_tenant, event->thread->process->index, event->thread->tid);
    struct tenant *tenant = entry ? BUFFER_PUSH(&index->tenants, struct tenant) : NULL;

    index->zoom.failed |= !tenant;
    if (tenant) {
        *tenant = (struct tenant){event->time_ns, band->index, (uint32_t)entry->number};
        entry->number = BUFFER_COUNT(&index->tenants, struct tenant);
    }
}

int64_t index_find_lane(const struct index *index, uint32_t process, uint32_t tid, int64_t time_ns)
{
    const struct map_entry *entry = map_find(&index->latest_tenant, process, tid);
    const struct tenant *tenants = BUFFER_ITEMS(&index->tenants, struct tenant);

    if (!entry || !entry->number)
        return -1;

    const struct tenant *tenant = &tenants[entry->number - 1];

    while (tenant->earlier && tenant->start_ns > time_ns)
        tenant = &tenants[tenant->earlier - 1];
    return tenant->lane;
}

static char *describe(void *context, const struct span_source *source)
{
    return note_span(&((struct index *)context)->notes, source);
}

static void add_tile(struct index *index, struct band *band)
{
    tiles_add(&index->tiles, band);
    index->is_from_earlier_round[band->index] = false;
}

static void relieve_band(void *context, struct band *band)
{
    struct index *index = context;
    bool stays_exact = index->is_from_earlier_round[band->index];

    if (!stays_exact)
        tiles_lighten(&index->tiles, band);
    if (stays_exact ||
        band->events >= (band->label.kind == BAND_LIVE_BYTES ? TILE_LIVE_READINGS : TILE_EVENTS))
        add_tile(index, band);
}

static void end_round(struct index *index)
{
    index->round_events = 0;
    for (size_t i = 0; i < zoom_band_count(&index->zoom); i++) {
        struct band *band = zoom_band(&index->zoom, i);

        if (band->grain.names)
            add_tile(index, band);
        else
            index->is_from_earlier_round[i] = band->events > 0;
    }
}

static void limit_memory(struct index *index)
{
    size_t count = zoom_band_count(&index->zoom);

    if (index->zoom.weight <= MOST_WEIGHT_IN_MEMORY)
        return;
    for (size_t i = 0; i < count; i++)
        if (zoom_band(&index->zoom, i)->weight >= MOST_WEIGHT_IN_MEMORY / 2 / count)
            add_tile(index, zoom_band(&index->zoom, i));
}

struct grain grain_for(int64_t length_ns, int64_t pixels)
{
    uint64_t cell_ns = (uint64_t)((double)length_ns / (double)larger(pixels, 4) * CELL_PIXELS);

    return (struct grain){(uint8_t)(63 - __builtin_clzll(cell_ns | 1)), MOST_CELL_NAMES};
}

void index_load(struct index *index, struct tile_query *query, const uint8_t *wanted,
                int64_t *coarsest)
{
    struct zoom *zoom = query->zoom;

    zoom->options.length_ns = query->to_ns - query->from_ns;
    zoom->options.budget = MOST_WEIGHT_IN_ANSWER;
    zoom->hidden_threads = index->zoom.hidden_threads;
    zoom->hidden_readings = index->zoom.hidden_readings;
    for (size_t i = 0; i < zoom_band_count(&index->zoom) && !zoom->failed; i++) {
        struct band_label label = zoom_band(&index->zoom, i)->label;

        label.name = evlog_zoom_intern(zoom, zoom_string(&index->zoom, label.name));
        if (label.kind != BAND_LANE && index->follows)
            label.end_ns = index->overview.to_ns;

        struct band *band = evlog_zoom_add_band(zoom, &label);

        if (!band || (band->is_skipped = wanted && !wanted[i]))
            continue;

        int64_t cell_ns = tiles_load(&index->tiles, query, band);

        if (cell_ns > grain_cell(band->grain))
            band->grain.shift = (uint8_t)__builtin_ctzll((uint64_t)cell_ns);
        if (coarsest)
            coarsest[i] = cell_ns;
        if (zoom->weight > MOST_WEIGHT_IN_ANSWER)
            evlog_zoom_shrink(zoom, MOST_WEIGHT_IN_ANSWER / 4 * 3);
    }
    if (!zoom->failed)
        evlog_zoom_add_open(zoom, &index->zoom, index->is_caught_up ? index->overview.to_ns : 0);
    evlog_buffer_free(&query->strings);
}

void write_analysis(struct json *json, const struct command *command,
                    const struct evlog_reader *reader, struct evlog_analysis *analysis,
                    const struct zoom *zoom)
{
    struct report report = {
        .settings = &default_settings,
        .reader = reader,
        .summary = evlog_analysis_finish(analysis),
        .options = &PAGE_ANALYSIS,
        .is_for_page = true,
        .is_filtered = command->filters.size != 0,
        .fail_above = -1,
    };

    if (report.summary && findings_make(&report) && report_choose_threads(&report))
        write_report(json, &report, zoom);
    else
        json->buffer->failed = true;
    findings_free(&report);
    report_free_threads(&report);
}

static void fail(struct index *index, const char *what, int error)
{
    snprintf(index->error, sizeof index->error, "%s: %s", what, strerror(error));
    report("%s", index->error);
}

/* With the lock. Returns whether to go on. */
static bool take_events(struct index *index, struct evlog_analysis *analysis,
                        const struct evlog_event *events, int count)
{
    index->overview = *evlog_reader_overview(index->input.reader);
    index->is_caught_up |= count == -EAGAIN;
    if (count <= 0) {
        if (count && count != -EAGAIN)
            snprintf(index->error, sizeof index->error, "%s",
                     evlog_reader_error(index->input.reader));
        return count == -EAGAIN;
    }
    index->reached_ns = larger(index->reached_ns, events[0].time_ns);
    if (!analysis || evlog_analysis_add(analysis, events, (size_t)count) < 0 ||
        evlog_zoom_add(&index->zoom, events, (size_t)count) < 0)
        fail(index, "cannot read on", ENOMEM);
    index->round_events += (uint64_t)count;
    if (index->round_events >= ROUND_EVENTS)
        end_round(index);
    limit_memory(index);
    if (index->tiles.error)
        fail(index, "cannot keep the index in TMPDIR", index->tiles.error);
    return !*index->error;
}

static void *read_inputs(void *argument)
{
    struct index *index = argument;
    struct evlog_summary_options options = PAGE_ANALYSIS;

    options.on_live_bytes = evlog_zoom_add_live_bytes;
    options.context = &index->zoom;

    struct evlog_analysis *analysis = evlog_analysis_new(index->input.reader, &options);

    for (bool goes_on = true; goes_on;) {
        const struct evlog_event *events;
        int count = input_next(&index->input, &events);

        index_lock(index);
        goes_on = take_events(index, analysis, events, count) && !index->is_stopping;
        index_unlock(index);
    }
    input_finish(&index->input);
    index_lock(index);
    if (analysis && index->input.ended) {
        evlog_zoom_finish(&index->zoom, index->overview.to_ns);
        write_analysis(&(struct json){.buffer = &index->report}, index->command,
                       index->input.reader, analysis, &index->zoom);
        if (index->report.failed)
            fail(index, "cannot make the tables", ENOMEM);
    }
    index->is_done = true;
    index_unlock(index);
    evlog_analysis_free(analysis);
    return NULL;
}

/* Standard input can be read only once, so it is not opened again to be followed. */
static bool can_follow(const struct command *command, const struct evlog_reader *reader)
{
    const struct evlog_process *process;
    bool is_live = false;

    for (size_t i = 0; i < command->operand_count; i++)
        if (strcmp(command->operands[i], "-") == 0)
            return false;
    for (size_t i = 0; (process = evlog_reader_process(reader, i)); i++)
        is_live |= process->status == EVLOG_LIVE;
    return is_live;
}

static enum status open_inputs(struct index *index, unsigned flags)
{
    const struct command *command = index->command;

    return input_open(&index->input, command, command->operands, command->operand_count,
                      EVLOG_SUMMARY_READ_FLAGS | flags);
}

enum status index_open(struct index *index, const struct command *command)
{
    *index = (struct index){
        .command = command,
        .notes.limit = MAX_NOTE_SIZE,
        .queue = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .tiles.zoom = &index->zoom,
    };

    enum status status = open_inputs(index, 0);

    if (!status && (index->follows = can_follow(command, index->input.reader))) {
        input_close(&index->input);
        status = open_inputs(index, EVLOG_READ_FOLLOW);
    }
    if (status)
        return status;

    const struct evlog_process *first = evlog_reader_process(index->input.reader, 0);

    snprintf(index->program, sizeof index->program, "%s", first ? first->program : "");
    index->input.shows_progress = false;
    index->overview = *evlog_reader_overview(index->input.reader);
    index->reached_ns = index->overview.from_ns;
    index->zoom.options = (struct zoom_options){
        .budget = SIZE_MAX,
        .keeps_slowest = true,
        .follows_open = index->follows,
        .context = index,
        .describe = describe,
        .note_lane = note_lane,
        .relieve_band = relieve_band,
        .band_events = TILE_LIVE_READINGS,
        .band_weight = TILE_WEIGHT,
    };

    return STATUS_DONE;
}

enum status index_start(struct index *index)
{
    int error = pthread_create(&index->thread, NULL, read_inputs, index);

    index->has_thread = !error;
    return error ? report_failure("cannot start a thread: %s", strerror(error)) : STATUS_DONE;
}

void index_close(struct index *index)
{
    index_lock(index);
    index->is_stopping = true;
    index_unlock(index);
    if (index->has_thread)
        pthread_join(index->thread, NULL);
    tiles_free(&index->tiles);
    evlog_zoom_free(&index->zoom);
    evlog_map_free(&index->latest_tenant);
    evlog_buffer_free(&index->tenants);
    evlog_buffer_free(&index->report);
    evlog_buffer_free(&index->notes.scratch);
    input_close(&index->input);
}
