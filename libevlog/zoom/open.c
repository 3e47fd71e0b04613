/* What has not ended yet, for a timeline of a trace that is still being read. */
#include "zoom/walk.h"

#include <stdlib.h>

static void copy_open_span(struct zoom *copy, const struct zoom *zoom, const struct band *lane,
                           size_t track, struct track_span span, int64_t now_ns)
{
    struct band *band = zoom_band(copy, lane->index);

    span.end_ns = larger(larger(now_ns, lane->label.end_ns), span.start_ns);
    span.busy_ns = span.end_ns - span.start_ns;
    span.count = 1;
    span.flags = SPAN_OPEN_END;
    span.name = evlog_zoom_intern(copy, zoom_string(zoom, span.name));
    if (track < TRACK_COUNT && !band->is_skipped)
        evlog_zoom_put_span(copy, band, track, &span);
    else
        free(span.note);
}

void evlog_zoom_add_open(struct zoom *copy, const struct zoom *zoom, int64_t now_ns)
{
    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&zoom->threads, entry));) {
        const struct walk *walk = entry->pointer;

        if (!walk->lane)
            continue;
        copy_open_span(copy, zoom, walk->lane, TRACK_THREADS,
                       (struct track_span){.start_ns = walk->start_ns}, now_ns);
        for (size_t i = 0; i < BUFFER_COUNT(&walk->phases, struct track_span); i++)
            copy_open_span(copy, zoom, walk->lane, TRACK_PHASES + i,
                           BUFFER_ITEMS(&walk->phases, struct track_span)[i], now_ns);
    }
    for (size_t i = 0; i < BUFFER_COUNT(&zoom->open, struct open_item); i++) {
        const struct open_item *item = &BUFFER_ITEMS(&zoom->open, struct open_item)[i];
        const struct evlog_event *opener = &item->opener;

        if (!opener->kind || !item->lane || item->track == TRACK_MARKS ||
            (item->track == TRACK_HOLDS &&
             !makes_others_wait(find_lock(zoom, item->lane->label.process_index, opener->value),
                                opener)))
            continue;
        copy_open_span(copy, zoom, item->lane, item->track,
                       (struct track_span){
                           .start_ns = opener->time_ns,
                           .name = item->name,
                           .note = describe(copy, &(struct span_source){.opener = opener}),
                       },
                       now_ns);
    }
}
