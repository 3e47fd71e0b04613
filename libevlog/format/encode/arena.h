/* Memory for arrays whose sizes follow the block at hand. It only grows, and comes from mmap. */
#ifndef EVLOG_FORMAT_ARENA_H
#define EVLOG_FORMAT_ARENA_H

#include "base/figures.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* All zeros is an empty arena. */
struct arena {
    uint8_t *data;
    size_t capacity;
    size_t used;
};

/* Returns NULL if the arena is too small. At least 64 bytes before and after it may be touched. */
void *evlog_arena_take(struct arena *arena, size_t size);

/*
 * Empties the arena and has `take_all` take its arrays. If they don't fit, it grows the arena and
 * calls that again. Returns false if there is no memory.
 */
bool evlog_arena_lay_out(struct arena *arena, void (*take_all)(struct arena *, void *context),
                         void *context);

void evlog_arena_free(struct arena *arena);

#endif
