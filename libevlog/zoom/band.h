/*
 * One band of the zoomable timeline at a chosen grain: a lane of spans, or a series of readings.
 *
 * A grain cuts time into cells. What is shorter than a cell is folded into one group for each name
 * that starts in the cell, so a long span or a rare name stays exact at any grain. Counts and
 * summed durations never change. Cells are powers of two, so a coarser grain splits no group.
 */
#ifndef EVLOG_ZOOM_BAND_H
#define EVLOG_ZOOM_BAND_H

#include "base/buffer.h"

#include <stdint.h>

#define MAX_LANE_DEPTH 48
#define MOST_CELL_NAMES 24

/* Starts zeroed, which folds nothing. */
struct grain {
    uint8_t shift; /* a cell is 2^shift ns */
    uint8_t names; /* the most groups in a cell; further names join the last, which is then mixed */
};

/* The rows of a lane. The page's trace.js has the same order. */
enum track_kind {
    TRACK_THREADS, /* the life of each thread */
    TRACK_OFF_CPU,
    TRACK_GAPS,
    TRACK_LOCKS,
    TRACK_HOLDS, /* those that made another thread wait; they may overlap */
    TRACK_CALLS,
    TRACK_INNER_CALLS, /* the innermost of calls that nest */
    TRACK_CROSSED,     /* scopes that outlived the phase around them; they may overlap */
    TRACK_MARKS,       /* messages, texts and task events */
    TRACK_PHASES,      /* at depth 0; each deeper level follows */
    TRACK_COUNT = TRACK_PHASES + MAX_LANE_DEPTH
};

/* A group has the flags of all its members. The page's trace.js has the same values. */
enum span_flag {
    SPAN_OPEN_START = 1 << 0, /* it began earlier than is known */
    SPAN_OPEN_END = 1 << 1,   /* it has no end of its own */
    SPAN_CLIPPED = 1 << 2,    /* by the time window */
    SPAN_FAILED = 1 << 3,
    SPAN_MIXED = 1 << 4, /* a group of several names, named after a heavy one */
    SPAN_TEXT = 1 << 5,
    SPAN_TASK = 1 << 6,
    SPAN_PAYLOAD = 1 << 7, /* so its note may be long */
    SPAN_SPREAD = 1 << 11  /* its busy time lies somewhere between its start and its end */
};

/* One instance, or a group from its first start to its last end. */
struct track_span {
    int64_t start_ns;
    int64_t end_ns;
    int64_t busy_ns; /* the sum of the durations */
    uint64_t count;
    char *note;     /* from malloc(), and owned by what holds the span; NULL on a group */
    uint32_t name;  /* one of the zoom's strings */
    uint32_t place; /* its file and line as such a string, or 0 */
    uint32_t flags; /* enum span_flag */
};

/* One reading of a series, or all those of a cell. */
struct point {
    int64_t time_ns; /* of the first */
    double min;
    double max;
    double last;
    uint64_t count;
};

/* Roughly the bytes that each takes in a page. A note weighs its length. */
#define SPAN_WEIGHT 28
#define POINT_WEIGHT 32

enum band_kind {
    BAND_LANE,
    BAND_COUNTER,
    BAND_LIVE_BYTES, /* requested and not yet freed */
    BAND_HEAP_BYTES,
    BAND_RSS_BYTES
};

/* What a band stands for. In a lane that threads take in turn, the ids are of the latest. */
struct band_label {
    enum band_kind kind;
    uint32_t name; /* of the thread or the counter, as one of the zoom's strings */
    uint32_t process_index;
    uint32_t host; /* a hash of its name */
    uint32_t pid;
    uint32_t tid;
    bool has_cpu;  /* time off the CPU is known */
    bool in_bytes; /* of a series */
    uint64_t thread_count;
    uint64_t used_tracks;  /* a bit for each */
    uint64_t hidden_spans; /* phases past MAX_LANE_DEPTH */
    int64_t start_ns;      /* of the lane's latest thread */
    int64_t end_ns;        /* of a series' process, or of the lane's latest event */
};

struct band {
    struct band_label label;
    uint32_t index;
    bool is_skipped; /* its events are passed over */
    bool is_taken;   /* by a thread that has not ended */
    struct grain grain;
    size_t weight;
    uint64_t events;                   /* since it was last cleared */
    struct buffer tracks[TRACK_COUNT]; /* struct track_span; or in a series' first, struct point */
};

static inline int64_t grain_cell(struct grain grain)
{
    return grain.names ? (int64_t)1 << grain.shift : 0;
}

/* Makes the grain one step coarser, for a timeline of that length. False if it is the coarsest. */
bool evlog_grain_coarsen(struct grain *grain, int64_t length_ns);

/* The group of that name in the cell of `start_ns`, if it is among the track's last; or NULL. */
static inline struct track_span *track_find_group(const struct buffer *track, struct grain grain,
                                                  int64_t start_ns, uint32_t name)
{
    struct track_span *first = BUFFER_ITEMS(track, struct track_span);

    if (!first)
        return NULL;
    for (struct track_span *span = (struct track_span *)(void *)(track->data + track->size);
         span > first && (span[-1].start_ns ^ start_ns) >> grain.shift == 0; span--)
        if (span[-1].name == name)
            return &span[-1];
    return NULL;
}

/*
 * Adds a span, without its note and place. Returns where it is if it stands alone, or NULL if it
 * joined a group or made the track fail.
 */
struct track_span *evlog_band_add_span(struct band *band, size_t track,
                                       const struct track_span *span);

/* Gives a span that stands alone its note, which may be NULL. */
void evlog_band_annotate(struct band *band, struct track_span *span, char *note, uint32_t place);

void evlog_band_add_point(struct band *band, const struct point *point);

/* Folds the band to a coarser grain. Returns false if memory has run out, now or before. */
bool evlog_band_refold(struct band *band, struct grain grain);

/* Frees its spans or points. */
void evlog_band_clear(struct band *band);

#endif
