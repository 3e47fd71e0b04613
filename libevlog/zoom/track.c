#include "zoom/track.h"

#include <stdlib.h>

#define FINEST_SHIFT 5
#define COARSEST_SHIFT 62
#define MOST_NAMES 24

/* With fewer cells than this across the timeline, it is better to tell fewer names apart. */
#define FEW_CELLS 256

bool evlog_grain_coarsen(struct grain *grain, int64_t length_ns)
{
    if (!grain->names)
        *grain = (struct grain){FINEST_SHIFT, MOST_NAMES};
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
    return span->count > 1 || span->busy_ns >> grain.shift == 0;
}

static struct track_span *find_group(struct buffer *spans, struct grain grain,
                                     const struct track_span *span)
{
    struct track_span *items = BUFFER_ITEMS(spans, struct track_span);
    size_t count = BUFFER_COUNT(spans, struct track_span);
    int64_t cell_start = span->start_ns >> grain.shift << grain.shift;
    size_t first = count;

    if (!grain.names || !is_foldable(span, grain))
        return NULL;
    /* A long span ends past its cell, so none lies among those that this meets. */
    for (; first && items[first - 1].start_ns >= cell_start; first--)
        if (items[first - 1].name == span->name)
            return &items[first - 1];
    return count - first >= grain.names ? &items[count - 1] : NULL;
}

static void join_group(struct track_span *group, struct detail *detail,
                       const struct track_span *span)
{
    if (group->note) {
        detail->weight -= note_weight(group);
        free(group->note);
        group->note = NULL;
    }
    if (group->name != span->name) {
        group->flags |= SPAN_MIXED;
        if (span->busy_ns > group->busy_ns)
            group->name = span->name;
    }
    if (span->end_ns > group->end_ns)
        group->end_ns = span->end_ns;
    group->busy_ns += span->busy_ns;
    group->count += span->count;
    group->flags |= span->flags;
}

struct track_span *evlog_track_add(struct buffer *spans, struct detail *detail,
                                   const struct track_span *span)
{
    struct track_span *place = find_group(spans, detail->grain, span);

    if (place) {
        join_group(place, detail, span);
        return NULL;
    }
    place = BUFFER_PUSH(spans, struct track_span);
    if (place) {
        *place = *span;
        place->note = NULL;
        detail->weight += SPAN_WEIGHT;
    }
    return place;
}

void evlog_track_annotate(struct detail *detail, struct track_span *span, char *note)
{
    span->note = note;
    detail->weight += note_weight(span);
}

void evlog_track_refold(struct buffer *spans, struct detail *detail)
{
    /* A new buffer gives the memory back, which another lane may need. */
    struct buffer folded = {.failed = spans->failed};

    for (size_t i = 0; i < BUFFER_COUNT(spans, struct track_span); i++) {
        struct track_span *span = &BUFFER_ITEMS(spans, struct track_span)[i];
        struct track_span *place = evlog_track_add(&folded, detail, span);

        if (place)
            evlog_track_annotate(detail, place, span->note);
        detail->weight -= SPAN_WEIGHT + note_weight(span);
        if (!place)
            free(span->note);
    }
    evlog_buffer_free(spans);
    *spans = folded;
}

void evlog_track_free(struct buffer *spans)
{
    for (size_t i = 0; i < BUFFER_COUNT(spans, struct track_span); i++)
        free(BUFFER_ITEMS(spans, struct track_span)[i].note);
    evlog_buffer_free(spans);
}

void evlog_points_add(struct buffer *points, struct detail *detail, const struct point *point)
{
    size_t count = BUFFER_COUNT(points, struct point);
    struct point *last = count ? &BUFFER_ITEMS(points, struct point)[count - 1] : NULL;
    struct grain grain = detail->grain;

    if (last && grain.names && last->time_ns >> grain.shift == point->time_ns >> grain.shift) {
        if (point->min < last->min)
            last->min = point->min;
        if (point->max > last->max)
            last->max = point->max;
        last->last = point->last;
        last->count += point->count;
    } else {
        buffer_append(points, point, sizeof *point);
        detail->weight += POINT_WEIGHT;
    }
}

void evlog_points_refold(struct buffer *points, struct detail *detail)
{
    struct buffer folded = {.failed = points->failed};

    detail->weight = 0;
    for (size_t i = 0; i < BUFFER_COUNT(points, struct point); i++)
        evlog_points_add(&folded, detail, &BUFFER_ITEMS(points, struct point)[i]);
    evlog_buffer_free(points);
    *points = folded;
}
