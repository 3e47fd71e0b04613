/*
 * Turns events into bands, and decides when a band goes into a tile.
 *
 * A builder either works in the index's own zoom, with the index's lock held, or reads a share of
 * the threads into a zoom of its own, and takes the lock only to hand a band over.
 */
#ifndef EVLOG_VIEW_BUILDER_H
#define EVLOG_VIEW_BUILDER_H

#include "view/index.h"

struct builder {
    struct index *index;
    struct zoom *zoom;
    struct notes notes;
    uint64_t round;
    bool is_from_earlier_round[MAX_BANDS]; /* of what each band holds outside the tiles */
    struct band *in_index[MAX_BANDS];      /* of a share: the index's band for each of its own */
};

/* `zoom` is the index's, or else an empty one. */
void builder_start(struct builder *builder, struct index *index, struct zoom *zoom);

/* Returns 0 or -ENOMEM. */
int builder_add(struct builder *builder, const struct evlog_event *events, size_t count);

/* Hands over all that a share still has. */
void builder_finish_share(struct builder *builder);

/* Leaves the zoom to the caller. */
void builder_free(struct builder *builder);

#endif
