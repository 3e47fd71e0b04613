/* Compresses the body of a record into one zstd frame that does not hold the record marker. */
#ifndef EVLOG_FORMAT_BODY_H
#define EVLOG_FORMAT_BODY_H

#include "base/bytes.h"

#include <zstd.h>

#define BODY_MAX_CUTS 128

/* The most that a body of `size` bytes takes: at worst, a zstd block for every marker in it. */
#define BODY_BOUND(size) ((size_t)(size) + (size) / 2 + 1024)

/* Bytes being gathered, and the places where they change character and need new entropy tables. */
struct body {
    uint8_t *start;
    uint8_t *at;
    size_t cut_count;
    size_t cuts[BODY_MAX_CUTS];
};

/* Says that what follows is unlike what came before. */
void evlog_body_cut(struct body *body);

/* A compressor that never calls malloc, or NULL. ZSTD_freeCCtx() frees it. */
ZSTD_CCtx *evlog_body_compressor(int level);

void evlog_body_set_level(ZSTD_CCtx *zstd, int level);

/* Returns the size of the frame, or 0 if there is no memory. */
size_t evlog_body_compress(ZSTD_CCtx *zstd, const struct body *body, uint8_t *to);

#endif
