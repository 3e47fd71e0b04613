/* Puts a span in its lane, and among the slowest of its name. */
#include "zoom/walk.h"

static uint32_t place_of(struct zoom *zoom, const struct span_source *source)
{
    return source->opener ? evlog_zoom_place(zoom, source->opener->name) : 0;
}

/*
 * Most spans of a large trace are merged into groups, so details are formatted only for the others.
 */
void evlog_zoom_add_span(struct zoom *zoom, struct band *lane, size_t track,
                         struct track_span *span, const struct span_source *source)
{
    if (zoom->options.take_span) {
        span->place = place_of(zoom, source);
        zoom->options.take_span(zoom->options.context, lane, track, span, source);
        return;
    }
    if (track >= TRACK_COUNT) {
        lane->label.hidden_spans++;
        return;
    }
    zoom->weight -= lane->weight;

    struct track_span *alone = evlog_band_add_span(lane, track, span);

    if (alone)
        evlog_band_annotate(lane, alone, describe(zoom, source), place_of(zoom, source));
    zoom->weight += lane->weight;
    zoom->failed |= lane->tracks[track].failed;
}

void evlog_zoom_rank(struct zoom *zoom, enum slowest_kind kind, struct instance instance,
                     const struct span_source *source)
{
    if (instance.span.flags & SPAN_OPEN_END)
        kind = SLOWEST_UNFINISHED;
    else if (instance.span.flags & SPAN_OPEN_START)
        return;
    if (!zoom->options.keeps_slowest ||
        instance.length_ns <
            slowest_threshold(slowest_find(&zoom->slowest, kind, instance.span.name)))
        return;
    instance.span.note = describe(zoom, source);
    instance.span.place = place_of(zoom, source);
    zoom->failed |= !evlog_slowest_add(&zoom->slowest, kind, &instance);
}

struct track_span evlog_zoom_closed_span(struct zoom *zoom, const struct walk *walk,
                                         const struct evlog_event *event)
{
    const struct evlog_event *opener = event->opener;
    int64_t duration_ns = evlog_event_duration(event);
    unsigned flags = opener->flags | event->flags;
    bool is_unfinished = event->kind == EVLOG_UNFINISHED;
    bool is_implied = (event->flags & (EVLOG_IMPLIED | EVLOG_CLIPPED)) == EVLOG_IMPLIED;
    struct track_span span = make_span(
        zoom, opener, opener->time_ns,
        !is_unfinished                 ? event->time_ns
        : duration_ns == EVLOG_UNKNOWN ? larger(walk->last_ns, opener->time_ns)
                                       : opener->time_ns + duration_ns,
        (flags & EVLOG_RESUMED ? SPAN_OPEN_START : 0) | (flags & EVLOG_CLIPPED ? SPAN_CLIPPED : 0));

    if (flags & EVLOG_UNCLOSED || is_implied || (is_unfinished && !(event->flags & EVLOG_CLIPPED)))
        span.flags |= SPAN_OPEN_END;
    if (event->kind == EVLOG_LOCK_FAILED || (event->kind == EVLOG_CALL_END && event->value))
        span.flags |= SPAN_FAILED;
    return span;
}
