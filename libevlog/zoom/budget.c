/* Keeps the timeline within its budget, at the cost of whatever is heaviest. */
#include "zoom/zoom.h"

/* Lanes come first, then series. */
static struct detail *detail_at(struct zoom *zoom, size_t index)
{
    return index < zoom->lanes.count ? &zoom->lanes.items[index]->detail
                                     : &zoom->series.items[index - zoom->lanes.count].detail;
}

static size_t heaviest_to_coarsen(struct zoom *zoom)
{
    size_t heaviest = 0;

    for (size_t i = 0; i < zoom->lanes.count + zoom->series.count; i++) {
        struct detail trial = *detail_at(zoom, i);

        if (trial.weight > heaviest && evlog_grain_coarsen(&trial.grain, zoom->options.length_ns))
            heaviest = trial.weight;
    }
    return heaviest;
}

static void coarsen(struct zoom *zoom, size_t index)
{
    struct zoom_lanes *lanes = &zoom->lanes;
    struct series_set *series = &zoom->series;

    if (!evlog_grain_coarsen(&detail_at(zoom, index)->grain, zoom->options.length_ns))
        return;
    if (index < lanes->count)
        zoom->failed |= evlog_zoom_lane_refold(lanes, lanes->items[index]) < 0;
    else
        zoom->failed |= evlog_series_refold(series, &series->items[index - lanes->count]) < 0;
}

bool evlog_zoom_shrink(struct zoom *zoom, size_t budget)
{
    size_t count = zoom->lanes.count + zoom->series.count;

    while (zoom_weight(zoom) > budget) {
        size_t heaviest = heaviest_to_coarsen(zoom);

        if (!heaviest || zoom->failed)
            return false;
        for (size_t i = 0; i < count && zoom_weight(zoom) > budget; i++)
            if (detail_at(zoom, i)->weight >= heaviest - heaviest / 8)
                coarsen(zoom, i);
    }
    return true;
}
