/* What the files of the zoom share among themselves. */
#ifndef EVLOG_ZOOM_PARTS_H
#define EVLOG_ZOOM_PARTS_H

#include "base/figures.h"
#include "zoom/zoom.h"

struct zoom_name {
    uint32_t number;       /* of its string; 0 until it is first met */
    uint32_t group_offset; /* in some track, of the group that a phase of this name last joined */
    int64_t slow_ns;       /* a phase that takes less is not among the slowest */
};

/* The item of that index in an array that grows with zeros, or NULL if there is no memory. */
void *evlog_zoom_item(struct zoom *zoom, struct buffer *array, size_t index, size_t size);

/* The numbers of a name's text, and of its file and line. */
uint32_t evlog_zoom_name(struct zoom *zoom, const struct evlog_name *name);
uint32_t evlog_zoom_place(struct zoom *zoom, const struct evlog_name *name);

/* The lane for a thread's first event, or NULL if it has none. */
struct band *evlog_zoom_take_lane(struct zoom *zoom, const struct evlog_event *event);

/* Takes a counter or a memory reading. */
void evlog_zoom_add_reading(struct zoom *zoom, const struct evlog_event *event);

/* Takes an allocation or a free. */
void evlog_zoom_follow_heap(struct zoom *zoom, const struct evlog_event *event);

void evlog_zoom_free_walks(struct zoom *zoom);

static inline uint64_t series_key(enum band_kind kind, uint32_t name)
{
    return (uint64_t)kind << 32 | name;
}

static inline void count_events(struct zoom *zoom, struct band *band, uint64_t count)
{
    const struct zoom_options *options = &zoom->options;

    band->events += count;
    if (options->relieve_band &&
        (band->events >= options->band_events || band->weight >= options->band_weight))
        options->relieve_band(options->context, band);
}

#endif
