#include "base/slab.h"

#include "base/pages.h"

#include <string.h>

#define AREA_SIZE (32 << 10)

/* Begins each area, and each object that is free. */
struct slab_link {
    struct slab_link *next;
};

static void push(struct slab_link **list, struct slab_link *link)
{
    link->next = *list;
    *list = link;
}

void *evlog_slab_take(struct slab *slab)
{
    struct slab_link *reused = slab->free;

    if (reused) {
        slab->free = reused->next;
        return memset(reused, 0, slab->object_size);
    }
    if (!slab->newest_area || slab->area_used + slab->object_size > AREA_SIZE) {
        struct slab_link *area = evlog_pages_new(AREA_SIZE);

        if (!area)
            return NULL;
        push(&slab->newest_area, area);
        slab->area_used = sizeof *area;
    }
    slab->area_used += slab->object_size;
    return (char *)slab->newest_area + slab->area_used - slab->object_size;
}

void evlog_slab_give(struct slab *slab, void *object)
{
    push(&slab->free, object);
}

void evlog_slab_free(struct slab *slab)
{
    for (struct slab_link *area = slab->newest_area, *next; area; area = next) {
        next = area->next;
        evlog_pages_free(area, AREA_SIZE);
    }
    *slab = (struct slab){.object_size = slab->object_size};
}
