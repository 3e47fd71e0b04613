/* Compresses the body of a record into zstd frames that do not hold the record marker. */
#ifndef EVLOG_FORMAT_BODY_H
#define EVLOG_FORMAT_BODY_H

#include "base/bytes.h"

#include <zstd.h>

#define BODY_MAX_PARTS 128

/* The most that a body of `size` bytes takes: at worst, a zstd block for every marker in it. */
#define BODY_BOUND(size) ((size_t)(size) + (size) / 2 + 128 * (size_t)BODY_MAX_PARTS)

/* What zstd should look for. */
enum part_style {
    STYLE_TEXT,     /* repeats, also short ones, and common bytes */
    STYLE_PATTERNS, /* long repeats and common bytes; a short repeat is chance */
    STYLE_SKEWED    /* only common bytes */
};

/* A body, in parts of different character. Each part becomes a frame with tables of its own. */
struct body {
    const uint8_t *start;
    size_t part_count;
    struct part {
        size_t end;
        enum part_style style;
    } parts[BODY_MAX_PARTS];
};

/* Adds the next `size` bytes. Parts that are too short to repay their own tables are joined. */
void evlog_body_add(struct body *body, size_t size, enum part_style style);

static inline size_t body_size(const struct body *body)
{
    return body->part_count ? body->parts[body->part_count - 1].end : 0;
}

/* It never calls malloc. It must not be moved once it has started. */
struct compressor {
    ZSTD_CCtx *zstd; /* NULL if the libzstd at hand can't be kept from malloc */
    int level;
    uint8_t *spare; /* the pages that zstd gave back last, which start with their size */
};

/* Returns false if there is no memory. */
bool evlog_compressor_start(struct compressor *compressor, int level);
void evlog_compressor_stop(struct compressor *compressor);

/* Returns the size of the frames, or 0 if there is no memory. */
size_t evlog_body_compress(const struct compressor *compressor, const struct body *body,
                           uint8_t *to);

#endif
