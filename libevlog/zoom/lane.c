#include "zoom/lane.h"

#include <errno.h>
#include <stdlib.h>

static struct zoom_lane *find_free(const struct zoom_lanes *lanes, int64_t time_ns)
{
    for (size_t i = OWN_LANES; i < lanes->count; i++)
        if (lanes->items[i]->free_ns <= time_ns && lanes->items[i]->free_ns != INT64_MAX)
            return lanes->items[i];
    return NULL;
}

int evlog_zoom_lanes_take(struct zoom_lanes *lanes, int64_t time_ns, struct zoom_lane **lane)
{
    *lane = find_free(lanes, time_ns);
    if (!*lane && lanes->count == MAX_LANES) {
        lanes->hidden_threads++;
        return 0;
    }
    if (!*lane) {
        *lane = calloc(1, sizeof **lane);
        if (!*lane)
            return -ENOMEM;
        (*lane)->index = (uint32_t)lanes->count;
        lanes->items[lanes->count++] = *lane;
    }
    (*lane)->free_ns = INT64_MAX;
    return 0;
}

int evlog_zoom_lane_leave(struct zoom_lane *lane, const struct evlog_thread *thread,
                          int64_t time_ns)
{
    free(lane->name);
    lane->name = strdup(thread->name);
    lane->process = thread->process;
    lane->tid = thread->tid;
    lane->free_ns = time_ns;
    return lane->name ? 0 : -ENOMEM;
}

int evlog_zoom_lane_refold(struct zoom_lanes *lanes, struct zoom_lane *lane)
{
    bool failed = false;

    lanes->weight -= lane->detail.weight;
    for (size_t i = 0; i < TRACK_PHASES + MAX_LANE_DEPTH; i++) {
        evlog_track_refold(&lane->tracks[i], &lane->detail);
        failed |= lane->tracks[i].failed;
    }
    lanes->weight += lane->detail.weight;
    return failed ? -ENOMEM : 0;
}

void evlog_zoom_lanes_free(struct zoom_lanes *lanes)
{
    for (size_t i = 0; i < lanes->count; i++) {
        for (size_t track = 0; track < TRACK_PHASES + MAX_LANE_DEPTH; track++)
            evlog_track_free(&lanes->items[i]->tracks[track]);
        free(lanes->items[i]->name);
        free(lanes->items[i]);
    }
    lanes->count = 0;
}
