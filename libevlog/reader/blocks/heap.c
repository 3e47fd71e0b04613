#include "reader/blocks/heap.h"

static bool precedes(const struct heap_entry *a, const struct heap_entry *b)
{
    if (a->time_ns != b->time_ns)
        return a->time_ns < b->time_ns;
    return a->rank != b->rank ? a->rank < b->rank : a->serial < b->serial;
}

bool evlog_heap_push(struct context *context, struct heap *heap, struct heap_entry entry)
{
    size_t at = heap_count(heap);

    if (!APPEND(context, &heap->entries, struct heap_entry))
        return false;

    struct heap_entry *entries = heap_entries(heap);
    for (; at && precedes(&entry, &entries[(at - 1) / 2]); at = (at - 1) / 2)
        entries[at] = entries[(at - 1) / 2];
    entries[at] = entry;
    return true;
}

void evlog_heap_delay(struct heap *heap, int64_t time_ns)
{
    struct heap_entry *entries = heap_entries(heap);
    struct heap_entry entry = {time_ns, entries->rank, entries->serial, entries->item};
    size_t count = heap_count(heap);
    size_t at = 0;

    if (time_ns == NEVER) {
        entry = entries[--count];
        heap->entries.size -= sizeof entry;
    }
    for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && precedes(&entries[child + 1], &entries[child]);
        if (!precedes(&entries[child], &entry))
            break;
        entries[at] = entries[child];
    }
    entries[at] = entry;
}
