#include "collector/clock_view.h"

#define VIEW_WORDS (sizeof(struct clock_view) / 8)

struct reading evlog_clock_read(bool counter)
{
    struct reading best = {0};
    uint64_t best_width = UINT64_MAX;

    if (!counter) {
        best.ns = clock_ns(CLOCK_MONOTONIC);
        best.raw = (uint64_t)best.ns;
        return best;
    }
    /* The narrowest of a few, since any one may be interrupted. */
    for (int i = 0; i < 3; i++) {
        uint64_t before = counter_read();
        int64_t ns = clock_ns(CLOCK_MONOTONIC);
        uint64_t width = counter_read() - before;

        if (width <= best_width) {
            best = (struct reading){before + width / 2, ns};
            best_width = width;
        }
    }
    return best;
}

bool evlog_clock_agrees(const struct clock_view *view, struct reading now)
{
    double passed = (double)(now.ns - view->latest.ns);
    double counted = (double)(int64_t)(now.raw - view->latest.raw) / view->ticks_per_ns;
    double allowed = (double)JUMP_NS + passed * view->rate_error;

    return counted <= passed + allowed && counted >= passed - allowed;
}

bool evlog_clock_view_advance(struct clock_view *view, struct reading now)
{
    bool has_jumped = !evlog_clock_agrees(view, now);

    if (has_jumped) {
        double due = (double)(now.ns - view->latest.ns) * view->ticks_per_ns;

        view->offset += view->latest.raw + (uint64_t)(int64_t)due - now.raw;
    }
    view->latest = now;
    return has_jumped;
}

void evlog_clock_view_post(struct posted_view *posted, const struct clock_view *view)
{
    uint64_t version = posted->version + 1;

    for (size_t i = 0; i < VIEW_WORDS; i++)
        posted->copies[version % 2][i] = load64((const uint8_t *)view + 8 * i);
    posted->version = version;
}

struct clock_view evlog_clock_view_copy(const struct posted_view *posted)
{
    struct clock_view view;
    uint64_t version;

    do {
        version = posted->version;
        for (size_t i = 0; i < VIEW_WORDS; i++)
            store64((uint8_t *)&view + 8 * i, posted->copies[version % 2][i]);
    } while (version != posted->version);
    return view;
}
