/* The zoom's strings and bands, and how it keeps within its budget. */
#include "zoom/parts.h"

#include <stdio.h>
#include <stdlib.h>

void *evlog_zoom_item(struct zoom *zoom, struct buffer *array, size_t index, size_t size)
{
    size_t end = (index + 1) * size;

    if (end <= array->size || evlog_buffer_extend(array, end - array->size))
        return array->data + index * size;
    zoom->failed = true;
    return NULL;
}

uint32_t evlog_zoom_intern(struct zoom *zoom, const char *text)
{
    uint64_t hash = hash_bytes(text, strlen(text));
    struct map_entry *entry = NULL;

    if (!*text)
        return 0;
    for (uint64_t i = 0; (entry = evlog_map_put(&zoom->string_numbers, hash, i)); i++)
        if (!entry->number || strcmp(zoom_string(zoom, (uint32_t)entry->number), text) == 0)
            break;
    if (entry && !entry->number) {
        size_t number = (size_t)larger(BUFFER_COUNT(&zoom->strings, char *), 1);
        char **copy = evlog_zoom_item(zoom, &zoom->strings, number, sizeof *copy);

        if (copy && (*copy = strdup(text)))
            entry->number = number;
    }
    zoom->failed |= !entry || !entry->number;
    return entry ? (uint32_t)entry->number : 0;
}

uint32_t evlog_zoom_name(struct zoom *zoom, const struct evlog_name *name)
{
    struct zoom_name *known = evlog_zoom_item(zoom, &zoom->names, name->index, sizeof *known);

    if (known && !known->number) {
        known->number = evlog_zoom_intern(zoom, name->text);
        known->slow_ns = zoom->options.keeps_slowest ? 0 : INT64_MAX;
    }
    return known ? known->number : 0;
}

uint32_t evlog_zoom_place(struct zoom *zoom, const struct evlog_name *name)
{
    char text[1100];

    if (!name->line)
        return 0;

    struct map_entry *entry = evlog_map_put(&zoom->places, (uintptr_t)name, 0);

    if (entry && !entry->number) {
        snprintf(text, sizeof text, "%.1024s:%u", name->file, name->line);
        entry->number = evlog_zoom_intern(zoom, text);
    }
    zoom->failed |= !entry;
    return entry ? (uint32_t)entry->number : 0;
}

struct band *evlog_zoom_add_band(struct zoom *zoom, const struct band_label *label)
{
    struct band *band = calloc(1, sizeof *band);
    struct band **place = band ? BUFFER_PUSH(&zoom->bands, struct band *) : NULL;

    if (!place) {
        free(band);
        zoom->failed = true;
        return NULL;
    }
    band->label = *label;
    band->index = (uint32_t)zoom_band_count(zoom) - 1;
    zoom->lane_count += label->kind == BAND_LANE;
    if (label->kind != BAND_LANE) {
        struct map_entry *entry = evlog_map_put(&zoom->series, label->process_index,
                                                series_key(label->kind, label->name));

        if (entry)
            entry->pointer = band;
        zoom->failed |= !entry;
    }
    return *place = band;
}

/* One of the shared lanes whose last thread had ended by that time, or NULL. */
static struct band *find_free_lane(const struct zoom *zoom, int64_t time_ns)
{
    for (size_t i = 0, lanes = 0; zoom->lane_count > OWN_LANES && i < zoom_band_count(zoom); i++) {
        struct band *band = zoom_band(zoom, i);

        if (band->label.kind == BAND_LANE && lanes++ >= OWN_LANES && !band->is_taken &&
            band->label.end_ns <= time_ns)
            return band;
    }
    return NULL;
}

struct band *evlog_zoom_take_lane(struct zoom *zoom, const struct evlog_event *event)
{
    const struct zoom_options *options = &zoom->options;
    const struct evlog_thread *thread = event->thread;

    if (options->find_lane) {
        struct band *found = options->find_lane(options->context, event);

        return found && !found->is_skipped ? found : NULL;
    }

    struct band *band = find_free_lane(zoom, event->time_ns);

    if (!band && zoom->lane_count == MAX_LANES) {
        zoom->hidden_threads++;
        return NULL;
    }
    if (!band && !(band = evlog_zoom_add_band(zoom, &(struct band_label){.kind = BAND_LANE})))
        return NULL;
    band->is_taken = true;
    band->label.name = evlog_zoom_intern(zoom, thread->name);
    band->label.process_index = thread->process->index;
    band->label.pid = thread->process->pid;
    band->label.tid = thread->tid;
    band->label.start_ns = event->time_ns;
    band->label.thread_count++;
    if (options->note_lane)
        options->note_lane(options->context, event, band);
    return band;
}

void evlog_zoom_put_span(struct zoom *zoom, struct band *band, size_t track,
                         const struct track_span *span)
{
    zoom->weight -= band->weight;

    struct track_span *alone = evlog_band_add_span(band, track, span);

    if (alone)
        evlog_band_annotate(band, alone, span->note, span->place);
    else
        free(span->note);
    zoom->weight += band->weight;
    zoom->failed |= band->tracks[track].failed;
}

void evlog_zoom_put_point(struct zoom *zoom, struct band *band, const struct point *point)
{
    zoom->weight -= band->weight;
    evlog_band_add_point(band, point);
    zoom->weight += band->weight;
    zoom->failed |= band->tracks[0].failed;
}

void evlog_zoom_refold(struct zoom *zoom, struct band *band, struct grain grain)
{
    zoom->weight -= band->weight;
    zoom->failed |= !evlog_band_refold(band, grain);
    zoom->weight += band->weight;
}

void evlog_zoom_clear(struct zoom *zoom, struct band *band)
{
    zoom->weight -= band->weight;
    evlog_band_clear(band);
}

/* The weight of the heaviest band that could be coarser, or 0. */
static size_t heaviest_to_coarsen(const struct zoom *zoom)
{
    size_t heaviest = 0;

    for (size_t i = 0; i < zoom_band_count(zoom); i++) {
        const struct band *band = zoom_band(zoom, i);
        struct grain trial = band->grain;

        if (band->weight > heaviest && evlog_grain_coarsen(&trial, zoom->options.length_ns))
            heaviest = band->weight;
    }
    return heaviest;
}

bool evlog_zoom_shrink(struct zoom *zoom, size_t budget)
{
    while (zoom->weight > budget) {
        size_t heaviest = heaviest_to_coarsen(zoom);

        if (!heaviest || zoom->failed)
            return false;
        for (size_t i = 0; i < zoom_band_count(zoom) && zoom->weight > budget; i++) {
            struct band *band = zoom_band(zoom, i);
            struct grain grain = band->grain;

            if (band->weight >= heaviest - heaviest / 8 &&
                evlog_grain_coarsen(&grain, zoom->options.length_ns))
                evlog_zoom_refold(zoom, band, grain);
        }
    }
    return true;
}

void evlog_zoom_free(struct zoom *zoom)
{
    evlog_zoom_free_walks(zoom);
    for (size_t i = 0; i < zoom_band_count(zoom); i++) {
        evlog_band_clear(zoom_band(zoom, i));
        free(zoom_band(zoom, i));
    }
    for (size_t i = 0; i < BUFFER_COUNT(&zoom->strings, char *); i++)
        free(BUFFER_ITEMS(&zoom->strings, char *)[i]);
    evlog_buffer_free(&zoom->bands);
    evlog_buffer_free(&zoom->strings);
    evlog_buffer_free(&zoom->names);
    evlog_map_free(&zoom->string_numbers);
    evlog_map_free(&zoom->places);
    evlog_map_free(&zoom->series);
    evlog_map_free(&zoom->growths);
    evlog_slowest_free(&zoom->slowest);
}
