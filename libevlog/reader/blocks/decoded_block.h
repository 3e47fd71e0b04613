/* The rows of a decoded block that are still to be read, or a slice of them. */
#ifndef EVLOG_READER_BLOCKS_DECODED_BLOCK_H
#define EVLOG_READER_BLOCKS_DECODED_BLOCK_H

#include "format/block.h"
#include "reader/filter/text_search.h"
#include "reader/index/catalog.h"
#include "reader/stacks/frames.h"

/* How the inner loop treats the rows of a shape. */
enum action {
    ACTION_END,
    ACTION_BEGIN,
    ACTION_BEGIN_WITH, /* a payload */
    ACTION_PLAIN,      /* a name and a payload that concern this thread alone */
    ACTION_VALUE,      /* the first word is the value, and threads are ordered by it */
    ACTION_SKIP,       /* texts that the search has ruled out */
    ACTION_SEARCH,     /* texts that it has to look at one by one */
    ACTION_OTHER
};

struct shape {
    const struct evlog_name *name; /* NULL if it has none */
    const uint8_t *payload;        /* of its next row */
    const uint32_t *sizes;         /* from its next row on, or NULL */
    uint32_t size;
    uint8_t kind;
    uint8_t action;
};

struct decoded_block {
    const uint16_t *row_shapes;
    const int64_t *row_times; /* the reader's, no longer the trace's */
    struct shape *shapes;
    uint32_t shape_count;
    uint32_t at;
    uint32_t count;
    uint32_t first_row; /* the block's row that is row 0 here */
    size_t weight;      /* the memory that it holds */

    struct block block;  /* zeroed in a slice, which has its rows after this struct */
    struct buffer table; /* the shapes, then the block's names */
    const struct evlog_name **names;
    struct decoded_block *next; /* among those that are retired or spare */
};

/* Where decoded blocks come from and go back to. */
struct block_pool {
    const struct catalog *catalog;
    struct context *context;
    struct names *names;
    struct text_search search;
    struct frame_finder frame_finder;
    struct decoded_block *retired; /* events of the current batch point into these */
    size_t retired_weight;
    struct decoded_block *spare;
    size_t spare_count;
    size_t weight; /* of those in use */
    size_t count;
};

/* What a name is shown as, which an alias or a symbol may have changed. Returns NULL if there is no
 * memory. */
const struct evlog_name *evlog_name_shown(struct block_pool *pool, const struct trace *trace,
                                          const struct evlog_name *name);

/* Returns an empty decoded block to decode into. */
struct decoded_block *evlog_decoded_new(struct block_pool *pool);

/* Makes a block ready to read: looks its names up, and raises its times to `floor_ns`. */
bool evlog_decoded_prepare(struct block_pool *pool, struct decoded_block *decoded,
                           const struct trace *trace, int64_t floor_ns);

/*
 * Call it for a block that has to wait for its turn. If many are waiting, it returns a slice of the
 * next rows in the block's place, and the block is decoded again for the rest. The more slices a
 * stream has used up, the larger its next one is.
 */
struct decoded_block *evlog_decoded_shrink(struct block_pool *pool, struct decoded_block *decoded,
                                           unsigned slices_used);

/* Its memory lasts until evlog_block_pool_recycle(). */
void evlog_decoded_retire(struct block_pool *pool, struct decoded_block *decoded);
void evlog_block_pool_recycle(struct block_pool *pool);
void evlog_block_pool_free(struct block_pool *pool);

static inline struct shape *decoded_shape(const struct decoded_block *decoded)
{
    return &decoded->shapes[decoded->row_shapes[decoded->at]];
}

static inline struct span shape_peek(const struct shape *shape)
{
    return (struct span){shape->payload, shape->sizes ? *shape->sizes : shape->size};
}

static inline struct span shape_take(struct shape *shape)
{
    struct span payload = {shape->payload, shape->sizes ? *shape->sizes++ : shape->size};

    shape->payload += payload.size;
    return payload;
}

/* Steps over the next row, and returns its payload. */
static inline struct span decoded_take(struct decoded_block *decoded)
{
    struct span payload = shape_take(decoded_shape(decoded));

    decoded->at++;
    return payload;
}

#endif
