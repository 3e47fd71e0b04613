#include "format/anchor.h"

#include "base/hash.h"

size_t evlog_anchor_find(const struct anchor *anchors, size_t count, uint64_t tick)
{
    size_t index = count - 2;

    while (index > 0 && anchors[index].tick > tick)
        index--;
    return index;
}

uint64_t evlog_anchor_rate(const struct anchor *pair)
{
    uint128 rate =
        ((uint128)(pair[1].ns - pair[0].ns) << ANCHOR_RATE_BITS) / (pair[1].tick - pair[0].tick);

    return rate > UINT64_MAX ? UINT64_MAX : (uint64_t)rate;
}

int64_t evlog_anchor_time(const struct anchor *anchors, size_t count, uint64_t tick)
{
    const struct anchor *pair = anchors + evlog_anchor_find(anchors, count, tick);
    bool before = tick < pair->tick;
    uint64_t ticks = before ? pair->tick - tick : tick - pair->tick;
    uint128 distance = (uint128)ticks * evlog_anchor_rate(pair) >> ANCHOR_RATE_BITS;

    if (before)
        return distance > (uint64_t)pair->ns ? 0 : pair->ns - (int64_t)distance;
    return distance > (uint64_t)(MAX_TIME_NS - pair->ns) ? MAX_TIME_NS
                                                         : pair->ns + (int64_t)distance;
}

uint64_t evlog_anchor_tick(const struct anchor *anchors, size_t count, int64_t ns)
{
    const struct anchor *pair = anchors + count - 2;

    while (pair > anchors && pair->ns > ns)
        pair--;
    if (ns < pair->ns || pair[1].ns == pair->ns)
        return pair->tick;
    return pair->tick + (uint64_t)((uint128)(ns - pair->ns) * (pair[1].tick - pair->tick) /
                                   (uint64_t)(pair[1].ns - pair->ns));
}

bool evlog_anchors_sound(const struct anchor *anchors, size_t count)
{
    if (count < 2 || count > MAX_ANCHORS || anchors[0].ns < 0 ||
        anchors[count - 1].ns > MAX_TIME_NS)
        return false;
    for (size_t i = 1; i < count; i++)
        if (anchors[i].tick <= anchors[i - 1].tick || anchors[i].ns < anchors[i - 1].ns)
            return false;
    return true;
}
