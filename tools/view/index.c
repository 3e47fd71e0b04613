#include "view/index.h"

#include "base/figures.h"

#include <stdio.h>

/* An answer is coarsened until it weighs no more than this. */
#define MOST_WEIGHT_IN_ANSWER 6000000

/* The page draws what is narrower than this as columns, for which groups are as good. */
#define CELL_PIXELS 3

struct tenant {
    int64_t start_ns;
    uint32_t lane;
    uint32_t earlier; /* as in `latest_tenant`: the one before with the same tid */
};

const struct evlog_summary_options page_analysis = {.thread_phases = true};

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

void index_add_tenant(struct index *index, const struct evlog_event *event, uint32_t lane)
{
    struct map_entry *entry =
        evlog_map_put(&index->latest_tenant, event->thread->process->index, event->thread->tid);
    struct tenant *tenant = entry ? BUFFER_PUSH(&index->tenants, struct tenant) : NULL;

    index->zoom.failed |= !tenant;
    if (tenant) {
        *tenant = (struct tenant){event->time_ns, lane, (uint32_t)entry->number};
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

struct grain grain_for(int64_t length_ns, int64_t pixels)
{
    uint64_t cell_ns = (uint64_t)((double)length_ns / (double)larger(pixels, 4) * CELL_PIXELS);

    return (struct grain){(uint8_t)(63 - __builtin_clzll(cell_ns | 1)), MOST_CELL_NAMES};
}

/* A share hands a thread's life over only at its end. Until then it reaches to the latest event. */
static void add_life_so_far(struct zoom *zoom, struct band *band)
{
    int64_t start_ns = band->label.start_ns, end_ns = larger(band->label.end_ns, start_ns);

    if (band->label.kind == BAND_LANE && !(band->label.used_tracks >> TRACK_THREADS & 1))
        evlog_zoom_put_span(
            zoom, band, TRACK_THREADS,
            &(struct track_span){start_ns, end_ns, end_ns - start_ns, 1, .flags = SPAN_OPEN_END});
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
        if (!index->zoom.threads.count)
            add_life_so_far(zoom, band);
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
        .options = &page_analysis,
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
        .queue = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .finished = PTHREAD_COND_INITIALIZER,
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
    return STATUS_DONE;
}

enum status index_start(struct index *index)
{
    int error = pthread_create(&index->thread, NULL, read_inputs, index);

    index->has_thread = !error;
    return error ? report_failure("cannot start a thread: %s", strerror(error)) : STATUS_DONE;
}

void index_empty(struct index *index)
{
    index->attempt += zoom_band_count(&index->zoom) > 0;
    index->reached_ns = index->overview.from_ns;
    tiles_free(&index->tiles);
    evlog_zoom_free(&index->zoom);
    evlog_map_free(&index->latest_tenant);
    evlog_buffer_free(&index->tenants);
    index->zoom = (struct zoom){0};
    index->tiles = (struct tiles){.zoom = &index->zoom};
}

void index_close(struct index *index)
{
    index_lock(index);
    index->is_stopping = true;
    index_unlock(index);
    if (index->has_thread)
        pthread_join(index->thread, NULL);
    index_empty(index);
    evlog_buffer_free(&index->report);
    input_close(&index->input);
}
