#include "format/decode/times.h"

#include "base/hash.h"

/* Above the bits of a delta. */
#define DELTA_ADVANCES (ROW_MAX_DELTA + 1)

/* The stretch of ticks over which one multiplication gives the time. */
struct segment {
    uint64_t tick;
    uint64_t length;
    uint64_t rate;
    int64_t ns;
};

static struct segment segment_at(const struct row_clock *clock, uint64_t tick)
{
    const struct anchor *pair =
        clock->anchors.items + evlog_anchor_find(clock->anchors.items, clock->anchors.count, tick);

    if (tick < pair[0].tick || tick >= pair[1].tick)
        return (struct segment){
            tick, 1, 0, evlog_anchor_time(clock->anchors.items, clock->anchors.count, tick)};
    return (struct segment){pair[0].tick, pair[1].tick - pair[0].tick, evlog_anchor_rate(pair),
                            pair[0].ns};
}

/* Marks the rows that advance the clock, so that they end a stretch. Returns whether there are any.
 */
static bool join_deltas(struct row_clock *clock, size_t first_row, const struct block *block)
{
    const size_t count = block->row_count;
    bool advances = false;

    /* In whole groups, which compilers turn into vector code. */
    for (size_t group = 0; group < count; group += PLANE_SLACK)
        for (size_t n = 0; n < PLANE_SLACK; n++)
            clock->deltas[group + n] = clock->planes[0][first_row + group + n] |
                                       clock->planes[1][first_row + group + n] << 8 |
                                       clock->planes[2][first_row + group + n] << 16;
    for (size_t i = 0; i < block->shape_count; i++) {
        advances |= block->shapes[i].kind == ROW_ADVANCE;
        clock->advances[i] = 0;
    }
    for (size_t i = 0; advances && i < count; i++)
        if (block->shapes[block->row_shapes[i]].kind == ROW_ADVANCE)
            clock->deltas[i] |= DELTA_ADVANCES;
    clock->deltas[count] = DELTA_ADVANCES;
    return advances;
}

/* The last advance after the first row is stored as how far the last tick is from its guess. */
static void restore_last_advance(struct row_clock *clock, const struct block *block, uint64_t tick,
                                 int64_t last_ns)
{
    uint8_t *last = NULL;

    for (size_t i = 0; i < block->row_count; i++) {
        tick += clock->unit * (clock->deltas[i] & ROW_MAX_DELTA);
        if (clock->deltas[i] < DELTA_ADVANCES)
            continue;

        size_t index = block->row_shapes[i];
        const struct block_shape *shape = &block->shapes[index];
        uint8_t *word = (uint8_t *)shape->payloads + (size_t)clock->advances[index]++ * shape->size;

        tick += load64(word);
        last = i ? word : NULL;
    }
    memset(clock->advances, 0, block->shape_count * sizeof *clock->advances);
    if (last) {
        uint64_t guess = evlog_anchor_tick(clock->anchors.items, clock->anchors.count, last_ns);

        store64(last, guess + unzigzag(load64(last)) - (tick - load64(last)));
    }
}

/* Places rows for as long as they stay in a segment, and moves `tick` past them. */
static size_t place_stretch(const uint32_t *deltas, int64_t *times, const struct segment *segment,
                            uint64_t unit, uint64_t *tick)
{
    /* Ticks are scaled so that the high word of their product with the rate is the time. */
    const unsigned scale = 64 - ANCHOR_RATE_BITS;
    const uint64_t most = (uint64_t)1 << (ANCHOR_RATE_BITS - 1);
    const uint64_t end = (segment->length < most ? segment->length : most) << scale;
    const uint64_t step = unit << scale, rate = segment->rate;
    const int64_t ns = segment->ns;
    uint64_t since = *tick - segment->tick;
    size_t i = 0;

    if (since >= most || unit >= most >> 24)
        return 0;
    since <<= scale;
    for (uint64_t next; deltas[i] < DELTA_ADVANCES && (next = since + deltas[i] * step) < end;
         i++) {
        since = next;
        times[i] = ns + (int64_t)((uint128)since * rate >> 64);
    }
    *tick = segment->tick + (since >> scale);
    return i;
}

void evlog_times_place(struct row_clock *clock, size_t first_row, uint64_t tick,
                       const struct block *block, int64_t *times, const struct block_info *info)
{
    int64_t floor_ns = info->first_ns;
    struct segment segment = {0};

    if (join_deltas(clock, first_row, block) && info->version != 1)
        restore_last_advance(clock, block, tick, info->last_ns);
    for (size_t i = 0, end; i < block->row_count; i = end) {
        size_t index = block->row_shapes[i];
        const struct block_shape *shape = &block->shapes[index];

        tick += clock->unit * (clock->deltas[i] & ROW_MAX_DELTA);
        if (shape->kind == ROW_ADVANCE)
            tick += load64(shape->payloads + (size_t)clock->advances[index]++ * shape->size);
        if (tick - segment.tick >= segment.length)
            segment = segment_at(clock, tick);
        times[i] = segment.ns +
                   (int64_t)((uint128)(tick - segment.tick) * segment.rate >> ANCHOR_RATE_BITS);
        end = i + 1 +
              place_stretch(clock->deltas + i + 1, times + i + 1, &segment, clock->unit, &tick);

        /* Times rise within a stretch, so only its ends can be out of bounds. */
        for (size_t n = end; n > i && times[n - 1] > info->last_ns; n--)
            times[n - 1] = info->last_ns;
        for (size_t n = i; n < end && times[n] < floor_ns; n++)
            times[n] = floor_ns;
        floor_ns = times[end - 1];
    }
}
