#include "zoom/band.h"

#include "base/figures.h"

#include <math.h>
#include <stdlib.h>

#define FINEST_SHIFT 5
#define COARSEST_SHIFT 62

/* With fewer cells than this across the timeline, it is better to tell fewer names apart. */
#define FEW_CELLS 256

bool evlog_grain_coarsen(struct grain *grain, int64_t length_ns)
{
    if (!grain->names)
        *grain = (struct grain){FINEST_SHIFT, MOST_CELL_NAMES};
    else if (grain->names > 1 && length_ns >> grain->shift < FEW_CELLS)
        grain->names /= 2;
    else if (grain->shift < COARSEST_SHIFT)
        grain->shift++;
    else
        return false;
    return true;
}

static size_t note_weight(const struct track_span *span)
{
    return span->note ? strlen(span->note) : 0;
}

static bool is_foldable(const struct track_span *span, struct grain grain)
{
    return span->count > 1 || (span->end_ns - span->start_ns) >> grain.shift == 0;
}

static struct track_span *find_group(const struct buffer *track, struct grain grain,
                                     const struct track_span *span)
{
    struct track_span *spans = BUFFER_ITEMS(track, struct track_span);
    size_t count = BUFFER_COUNT(track, struct track_span);

    if (!grain.names || !is_foldable(span, grain))
        return NULL;

    struct track_span *group = track_find_group(track, grain, span->start_ns, span->name);

    if (!group && count >= grain.names &&
        (spans[count - grain.names].start_ns ^ span->start_ns) >> grain.shift == 0)
        group = &spans[count - 1];
    return group && is_foldable(group, grain) ? group : NULL;
}

static void join_group(struct band *band, struct track_span *group, const struct track_span *span)
{
    band->weight -= note_weight(group);
    free(group->note);
    group->note = NULL;
    group->place = 0;
    if (group->name != span->name) {
        group->flags |= SPAN_MIXED;
        if (span->busy_ns > group->busy_ns)
            group->name = span->name;
    }
    group->start_ns = smaller(group->start_ns, span->start_ns);
    group->end_ns = larger(group->end_ns, span->end_ns);
    add_figure(&group->busy_ns, span->busy_ns);
    group->count += span->count;
    group->flags |= span->flags;
}

struct track_span *evlog_band_add_span(struct band *band, size_t track,
                                       const struct track_span *span)
{
    struct track_span *place = find_group(&band->tracks[track], band->grain, span);

    if (place) {
        join_group(band, place, span);
        return NULL;
    }
    place = BUFFER_PUSH(&band->tracks[track], struct track_span);
    if (place) {
        *place = *span;
        place->note = NULL;
        band->weight += SPAN_WEIGHT;
        band->label.used_tracks |= (uint64_t)1 << track;
    }
    return place;
}

void evlog_band_annotate(struct band *band, struct track_span *span, char *note, uint32_t place)
{
    span->note = note;
    span->place = place;
    band->weight += note_weight(span);
}

void evlog_band_add_point(struct band *band, const struct point *point)
{
    struct buffer *points = &band->tracks[0];
    size_t count = BUFFER_COUNT(points, struct point);
    struct point *last = count ? &BUFFER_ITEMS(points, struct point)[count - 1] : NULL;

    if (last && band->grain.names && (last->time_ns ^ point->time_ns) >> band->grain.shift == 0) {
        last->min = fmin(last->min, point->min);
        last->max = fmax(last->max, point->max);
        last->last = point->last;
        last->count += point->count;
    } else {
        buffer_append(points, point, sizeof *point);
        band->weight += POINT_WEIGHT;
    }
}

static void refold_spans(struct band *band, size_t track, const struct buffer *spans)
{
    for (size_t i = 0; i < BUFFER_COUNT(spans, struct track_span); i++) {
        struct track_span *span = &BUFFER_ITEMS(spans, struct track_span)[i];
        struct track_span *alone = evlog_band_add_span(band, track, span);

        if (alone)
            evlog_band_annotate(band, alone, span->note, span->place);
        else
            free(span->note);
    }
}

bool evlog_band_refold(struct band *band, struct grain grain)
{
    bool failed = false;

    band->grain = grain;
    band->weight = 0;
    for (size_t track = 0; track < TRACK_COUNT; track++) {
        struct buffer before = band->tracks[track];

        /* A new buffer gives the memory back, which another band may need. */
        band->tracks[track] = (struct buffer){.failed = before.failed};
        if (band->label.kind == BAND_LANE)
            refold_spans(band, track, &before);
        else
            for (size_t i = 0; i < BUFFER_COUNT(&before, struct point); i++)
                evlog_band_add_point(band, &BUFFER_ITEMS(&before, struct point)[i]);
        evlog_buffer_free(&before);
        failed |= band->tracks[track].failed;
    }
    return !failed;
}

void evlog_band_clear(struct band *band)
{
    for (struct buffer *track = band->tracks; track < band->tracks + TRACK_COUNT; track++) {
        if (band->label.kind == BAND_LANE)
            for (size_t i = 0; i < BUFFER_COUNT(track, struct track_span); i++)
                free(BUFFER_ITEMS(track, struct track_span)[i].note);
        evlog_buffer_free(track);
    }
    band->weight = 0;
    band->events = 0;
}
