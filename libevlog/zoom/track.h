/*
 * One row of the zoomable timeline, at a chosen grain.
 *
 * A grain cuts time into cells. What is shorter than a cell is folded into one group for each name
 * that starts in the cell, so a long span or a rare name stays exact at any grain. Counts and
 * summed durations never change. Cells are powers of two, so a coarser grain splits no group.
 */
#ifndef EVLOG_ZOOM_TRACK_H
#define EVLOG_ZOOM_TRACK_H

#include "base/buffer.h"

#include <stdint.h>

/* Starts zeroed, which folds nothing. */
struct grain {
    uint8_t shift; /* a cell is 2^shift ns */
    uint8_t names; /* the most groups in a cell; further names join the last, which is then mixed */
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
    SPAN_PAYLOAD = 1 << 7 /* so its note may be long */
};

/* One instance, or a group from its first start to its last end. */
struct track_span {
    int64_t start_ns;
    int64_t end_ns;
    int64_t busy_ns; /* the sum of the durations */
    uint64_t count;
    char *note;     /* the track's; NULL on a group */
    uint32_t name;  /* an evlog_name.index */
    uint32_t flags; /* enum span_flag */
};

/* One reading of a series, or all those of a cell. */
struct point {
    int64_t time_ns; /* of the first */
    int64_t min;
    int64_t max;
    int64_t last;
    uint64_t count;
};

/* Roughly the bytes that each takes in a page. A note weighs its length. */
#define SPAN_WEIGHT 28
#define POINT_WEIGHT 32

/* Tracks or readings that share a grain, with what they weigh. Starts zeroed. */
struct detail {
    struct grain grain;
    size_t weight;
};

/* Makes the grain one step coarser, for a timeline of that length. False if it is the coarsest. */
bool evlog_grain_coarsen(struct grain *grain, int64_t length_ns);

/*
 * Adds a span that starts no earlier than the last one. Returns its place if it stands alone, or
 * NULL if it joined a group or set `spans->failed`.
 */
struct track_span *evlog_track_add(struct buffer *spans, struct detail *detail,
                                   const struct track_span *span);

/* Gives a span that stands alone its note, which may be NULL. */
void evlog_track_annotate(struct detail *detail, struct track_span *span, char *note);

/* Folds the spans again after the grain has changed. */
void evlog_track_refold(struct buffer *spans, struct detail *detail);

void evlog_track_free(struct buffer *spans);

/* The same for a series. */
void evlog_points_add(struct buffer *points, struct detail *detail, const struct point *point);
void evlog_points_refold(struct buffer *points, struct detail *detail);

#endif
