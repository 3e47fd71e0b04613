/* For ZSTD_createCCtx_advanced(), the only way to keep zstd off the host's allocator. */
#define ZSTD_STATIC_LINKING_ONLY

#include "format/body.h"

#include "base/pages.h"
#include "format/record.h"

/* A shorter stretch does not repay tables of its own. */
#define LEAST_CUT 160

/* Room for an allocation's size in front of it, which keeps it aligned. */
#define SIZE_ROOM 64

#define RAW_BLOCK_MAX (128 << 10)

void evlog_body_cut(struct body *body)
{
    size_t offset = (size_t)(body->at - body->start);
    size_t last = body->cut_count ? body->cuts[body->cut_count - 1] : 0;

    if (offset - last >= LEAST_CUT && body->cut_count < BODY_MAX_CUTS)
        body->cuts[body->cut_count++] = offset;
}

static void *allocate(void *context, size_t size)
{
    uint8_t *pages = evlog_pages_new(size + SIZE_ROOM);

    (void)context;
    if (!pages)
        return NULL;
    store64(pages, size + SIZE_ROOM);
    return pages + SIZE_ROOM;
}

static void release(void *context, void *address)
{
    (void)context;
    if (address) {
        uint8_t *pages = (uint8_t *)address - SIZE_ROOM;

        evlog_pages_free(pages, load64(pages));
    }
}

ZSTD_CCtx *evlog_body_compressor(int level)
{
    ZSTD_CCtx *zstd = ZSTD_createCCtx_advanced((ZSTD_customMem){allocate, release, NULL});

    if (zstd) {
        ZSTD_CCtx_setParameter(zstd, ZSTD_c_contentSizeFlag, 0);
        evlog_body_set_level(zstd, level);
    }
    return zstd;
}

void evlog_body_set_level(ZSTD_CCtx *zstd, int level)
{
    ZSTD_CCtx_reset(zstd, ZSTD_reset_session_only);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, level);
    /* In planes, a short match is chance, and costs more time and bytes than its literals. */
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_minMatch, level <= 1 ? 7 : 0);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_hashLog, level <= 1 ? 12 : 0);
}

/*
 * A frame of raw blocks, with a block boundary inside each marker. A block's header cannot help to
 * spell one: no byte of the marker can be its first or its last.
 */
static size_t store_without_marker(struct span rest, uint8_t *to)
{
    /* zstd's magic number, no flags, and a window of RAW_BLOCK_MAX. */
    uint8_t *at = put_bytes(to, "\x28\xb5\x2f\xfd\x00\x38", 6);

    while (rest.size) {
        struct span block = {rest.data, rest.size < RAW_BLOCK_MAX ? rest.size : RAW_BLOCK_MAX};
        const uint8_t *marker = evlog_marker_find(block);

        if (marker)
            block.size = (size_t)(marker - block.data) + 1;
        at = put_fixed(at, block.size << 3 | (block.size == rest.size), 3);
        at = put_bytes(at, block.data, block.size);
        rest = (struct span){rest.data + block.size, rest.size - block.size};
    }
    return (size_t)(at - to);
}

size_t evlog_body_compress(ZSTD_CCtx *zstd, const struct body *body, uint8_t *to)
{
    size_t size = (size_t)(body->at - body->start);
    ZSTD_outBuffer output = {to, BODY_BOUND(size), 0};
    ZSTD_inBuffer input = {body->start, 0, 0};

    ZSTD_CCtx_reset(zstd, ZSTD_reset_session_only);
    ZSTD_CCtx_setPledgedSrcSize(zstd, size);
    for (size_t i = 0; input.size < size; i++) {
        input.size = i < body->cut_count ? body->cuts[i] : size;
        if (ZSTD_compressStream2(zstd, &output, &input,
                                 input.size < size ? ZSTD_e_flush : ZSTD_e_end) != 0)
            return 0;
    }
    if (evlog_marker_find((struct span){to, output.pos}))
        return store_without_marker((struct span){body->start, size}, to);
    return output.pos;
}
