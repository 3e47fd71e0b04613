#include "format/encode/arena.h"

#include "base/pages.h"

#define GAP ((size_t)64)

void *evlog_arena_take(struct arena *arena, size_t size)
{
    size_t start = arena->used;

    arena->used += (size + GAP - 1) / GAP * GAP + GAP;
    return arena->used <= arena->capacity ? arena->data + start : NULL;
}

bool evlog_arena_lay_out(struct arena *arena, void (*take_all)(struct arena *, void *context),
                         void *context)
{
    arena->used = GAP;
    take_all(arena, context);
    if (arena->used <= arena->capacity)
        return true;

    size_t capacity = arena->used + arena->used / 8;

    evlog_arena_free(arena);
    arena->data = evlog_pages_new_unlocked(capacity);
    if (!arena->data)
        return false;
    arena->capacity = capacity;
    arena->used = GAP;
    take_all(arena, context);
    return true;
}

void evlog_arena_free(struct arena *arena)
{
    evlog_pages_free(arena->data, arena->capacity);
    *arena = (struct arena){0};
}
