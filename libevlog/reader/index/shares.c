#include "reader/index/shares.h"

#include <stdlib.h>

/* Smaller blocks may lie in one record, which would then be decoded once for each share. */
#define LARGE_BLOCK (16 << 10)

#define MAX_BUSY_STREAMS 4096

void evlog_stream_sizes_add(struct context *context, struct stream_sizes *sizes, uint64_t trace_id,
                            const struct block_info *block)
{
    uint64_t bytes = smaller(block->end - block->start, UINT32_MAX);
    struct map_entry *entry = map_find(&sizes->busy, trace_id, block->stream);

    if (!entry && block->stream && bytes >= LARGE_BLOCK && sizes->busy.count < MAX_BUSY_STREAMS)
        entry = evlog_put(context, &sizes->busy, trace_id, block->stream);
    *(entry ? &entry->number : &sizes->rest) += bytes;
}

static int largest_first(const void *left, const void *right)
{
    const struct map_entry *a = left, *b = right;

    return a->number != b->number ? compare_numbers(b->number, a->number)
                                  : memcmp(a->key, b->key, sizeof a->key);
}

unsigned evlog_share_deal(struct context *context, struct share *share,
                          const struct stream_sizes *sizes, unsigned index, unsigned count)
{
    struct map_entry *streams = evlog_allocate(context, (sizes->busy.count + 1) * sizeof *streams);
    uint64_t loads[MAX_SHARES] = {sizes->rest};
    size_t stream_count = 0;
    unsigned used = 1;

    share->index = index;
    if (!streams)
        return used;
    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&sizes->busy, entry));)
        streams[stream_count++] = *entry;
    qsort(streams, stream_count, sizeof *streams, largest_first);
    /* The largest goes to share 0, so one busy stream among quiet ones makes one share. */
    loads[0] += streams[0].number;
    for (size_t i = 1; i < stream_count; i++) {
        unsigned lightest = 0;

        for (unsigned other = 1; other < count; other++)
            lightest = loads[other] < loads[lightest] ? other : lightest;
        loads[lightest] += streams[i].number;
        used = (unsigned)larger(used, lightest + 1);

        struct map_entry *entry =
            lightest ? evlog_put(context, &share->dealt, streams[i].key[0], streams[i].key[1])
                     : NULL;
        if (entry)
            entry->number = lightest;
    }
    evlog_release(context, streams);
    return used;
}
