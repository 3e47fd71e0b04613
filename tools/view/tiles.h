/*
 * The bands of the timeline at several grains, kept in a temporary file.
 *
 * A tile of level 0 holds a run of one band's events, folded until it is light. A tile of a higher
 * level holds TILE_FAN_OUT tiles of the level below, folded until it is as light. So the grain
 * follows how busy a band is at each time, and a view of any length takes few tiles.
 */
#ifndef EVLOG_VIEW_TILES_H
#define EVLOG_VIEW_TILES_H

#include "zoom/zoom.h"

/* About 4,000 spans or points. */
#define TILE_WEIGHT 120000
#define TILE_FAN_OUT 8
#define TILE_LEVELS 12

/* Starts zeroed but for the zoom. */
struct tiles {
    struct zoom *zoom;   /* whose bands hold what is in no tile yet */
    struct buffer bands; /* a struct buffer of struct tile for each band and level */
    struct buffer bytes; /* of the tile at hand */
    int fd;              /* 0 until the first tile */
    uint64_t size;
    int error; /* the errno of the first failure */
};

/* Folds a band until it weighs no more than a tile may. */
void lighten_for_tile(struct zoom *zoom, struct band *band);

/* Moves what one of the zoom's bands holds into a tile. */
void tiles_add(struct tiles *tiles, struct band *band);

struct tile_query {
    int64_t from_ns;
    int64_t to_ns;
    struct grain grain;    /* no finer one is needed */
    struct zoom *zoom;     /* gets the spans and points, in bands of the same numbers */
    struct buffer strings; /* uint32_t: that zoom's number for each of the tiles' strings */
};

/*
 * Loads what a band has in the query's time. Returns the longest cell of any group that is coarser
 * than the query's grain, or 0 if there is none.
 */
int64_t tiles_load(struct tiles *tiles, struct tile_query *query, struct band *band);

/* Leaves a band exact while it is light, and folds it to the grain once it is not. */
void fold_if_heavy(struct zoom *zoom, struct band *band, struct grain grain);

void tiles_free(struct tiles *tiles);

#endif
