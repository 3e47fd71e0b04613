/* Small objects of one size, for code that must not call the host's allocator. It has no lock. */
#ifndef EVLOG_BASE_SLAB_H
#define EVLOG_BASE_SLAB_H

#include <stddef.h>

/* Starts zeroed but for `object_size`, which is a multiple of 8 and at most 4,096. */
struct slab {
    size_t object_size;
    struct slab_link *free;
    struct slab_link *newest_area;
    size_t area_used;
};

/* Returns a zeroed object, or NULL if there is no memory. */
void *evlog_slab_take(struct slab *slab);
void evlog_slab_give(struct slab *slab, void *object);

/* Frees every object. */
void evlog_slab_free(struct slab *slab);

#endif
