/* For ZSTD_createCCtx_advanced(), the only way to keep zstd off the host's allocator. */
#define ZSTD_STATIC_LINKING_ONLY

#include "format/encode/body.h"

#include "base/pages.h"
#include "format/record.h"

/* So that a later libzstd which lacks it can still be loaded. */
#pragma weak ZSTD_createCCtx_advanced

/* zstd's experimental interface is the same, in what is used here, in all of these releases. */
#define FIRST_CHECKED_ZSTD 10400
#define LAST_CHECKED_ZSTD 10507

/* A shorter part does not repay tables of its own. */
#define LEAST_PART 160

/* Room for an allocation's size in front of it, which keeps it aligned. */
#define SIZE_ROOM 64

/* Allocations are rounded up to this, since zstd often asks again for just a little more. */
#define SIZE_STEP ((size_t)128 << 10)

#define RAW_BLOCK_MAX (128 << 10)

#define NOISE_SAMPLES 256

/* A frame has a fixed cost, which is about that of compressing this many bytes. */
#define FRAME_COST 2048

/* Even in a hurry, a short part is searched closely enough to find its runs. */
#define SHORT_STRIDE 24
#define LEAST_TRIES 512

void evlog_body_add(struct body *body, size_t size, enum part_style style)
{
    struct part *last = &body->parts[body->part_count ? body->part_count - 1 : 0];
    size_t end = body_size(body);
    size_t last_size = end - (body->part_count > 1 ? last[-1].end : 0);

    if (!size)
        return;
    if (!body->part_count ||
        (body->part_count < BODY_MAX_PARTS && size >= LEAST_PART && last_size >= LEAST_PART))
        body->parts[body->part_count++] = (struct part){end + size, style};
    else
        *last = (struct part){end + size, size > last_size ? style : last->style};
}

static void free_spare(struct compressor *compressor)
{
    if (compressor->spare)
        evlog_pages_free(compressor->spare, load64(compressor->spare));
    compressor->spare = NULL;
}

/*
 * zstd frees and allocates its tables again for frames of different sizes. So freed pages are kept
 * as a spare, and given back if they are large enough.
 */
static void *allocate(void *context, size_t size)
{
    struct compressor *compressor = context;
    uint8_t *pages = compressor->spare;

    if (!pages || load64(pages) < size + SIZE_ROOM) {
        size_t room = (size + SIZE_ROOM + SIZE_STEP - 1) / SIZE_STEP * SIZE_STEP;

        free_spare(compressor);
        if (!(pages = evlog_pages_new_unlocked(room)))
            return NULL;
        store64(pages, room);
    }
    compressor->spare = NULL;
    return pages + SIZE_ROOM;
}

static void release(void *context, void *address)
{
    struct compressor *compressor = context;

    if (address) {
        free_spare(compressor);
        compressor->spare = (uint8_t *)address - SIZE_ROOM;
    }
}

/*
 * zstd may change its experimental interface in any release, so that is used only with a release
 * that has been checked, or with the very one whose header the compiler saw.
 */
static bool experimental_calls_are_sound(void)
{
    unsigned version = ZSTD_versionNumber();

    return ZSTD_createCCtx_advanced &&
           (version == ZSTD_VERSION_NUMBER ||
            (version >= FIRST_CHECKED_ZSTD && version <= LAST_CHECKED_ZSTD));
}

bool evlog_compressor_start(struct compressor *compressor, int level)
{
    *compressor = (struct compressor){.level = level};
    if (!experimental_calls_are_sound())
        return true;
    compressor->zstd = ZSTD_createCCtx_advanced((ZSTD_customMem){allocate, release, compressor});
    return compressor->zstd != NULL;
}

void evlog_compressor_stop(struct compressor *compressor)
{
    ZSTD_freeCCtx(compressor->zstd);
    free_spare(compressor);
}

/*
 * A frame of raw blocks. With `breaks_markers` there is a block boundary inside each marker. A
 * block's header cannot help to spell one: no byte of the marker can be its first or its last.
 */
static uint8_t *put_raw_frame(uint8_t *to, struct span rest, bool breaks_markers)
{
    /* zstd's magic number, no flags, and a window of RAW_BLOCK_MAX. */
    to = put_bytes(to, "\x28\xb5\x2f\xfd\x00\x38", 6);
    while (rest.size) {
        struct span block = {rest.data, rest.size < RAW_BLOCK_MAX ? rest.size : RAW_BLOCK_MAX};
        const uint8_t *marker = breaks_markers ? evlog_marker_find(block) : NULL;

        if (marker)
            block.size = (size_t)(marker - block.data) + 1;
        to = put_fixed(to, block.size << 3 | (block.size == rest.size), 3);
        to = put_bytes(to, block.data, block.size);
        rest = (struct span){rest.data + block.size, rest.size - block.size};
    }
    return to;
}

/* Whether a sample has hardly more equal pairs than random bytes would. */
static bool is_noise(struct span bytes)
{
    const unsigned expected = NOISE_SAMPLES * (NOISE_SAMPLES - 1) / 2 / 256;
    uint16_t counts[256] = {0};
    unsigned pairs = 0;

    for (uint32_t i = 0; i < NOISE_SAMPLES; i++)
        pairs += counts[bytes.data[(uint64_t)(i * 0x9e3779b9) * bytes.size >> 32]]++;
    return pairs < expected + expected / 4;
}

/* At a negative level, zstd only looks for repeats, at every so many bytes. */
static int level_for(int level, enum part_style style, size_t size)
{
    int longest_stride =
        size / LEAST_TRIES > SHORT_STRIDE ? (int)(size / LEAST_TRIES) : SHORT_STRIDE;

    if (level >= 0 || style == STYLE_SKEWED)
        return level >= 0 ? level : 1;
    return level < -longest_stride ? -longest_stride : level;
}

/*
 * A part is stored uncompressed if it is random, or if it is so small a share of the body that a
 * zstd frame of its own would cost more than it saves.
 */
static bool is_left_raw(const struct compressor *compressor, const struct body *body,
                        struct span part)
{
    if (!compressor->zstd)
        return true;
    if (part.size < FRAME_COST)
        return part.size < body_size(body) / 64 &&
               (compressor->level < 0 ||
                (compressor->level == 1 && part.size < 2 * (size_t)LEAST_PART));
    return compressor->level <= 1 && is_noise(part);
}

static void set_style(ZSTD_CCtx *zstd, int level, enum part_style style)
{
    ZSTD_CCtx_reset(zstd, ZSTD_reset_session_and_parameters);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_contentSizeFlag, 0);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel, level);
    if (level > 1 || level == 0)
        return;

    bool wants_short_repeats = style == STYLE_TEXT && level == 1;
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_hashLog,
                           wants_short_repeats     ? 14
                           : style == STYLE_SKEWED ? 8
                                                   : 12);
    ZSTD_CCtx_setParameter(zstd, ZSTD_c_minMatch, wants_short_repeats ? 5 : 7);
    if (style == STYLE_SKEWED) {
        /*
         * A large target length makes zstd search for repeats only at long intervals. Literal mode
         * 1 keeps Huffman coding on all the same.
         */
        ZSTD_CCtx_setParameter(zstd, ZSTD_c_targetLength, 256);
        ZSTD_CCtx_setParameter(zstd, ZSTD_c_literalCompressionMode, 1);
    }
}

size_t evlog_body_compress(const struct compressor *compressor, const struct body *body,
                           uint8_t *to)
{
    struct span whole = {body->start, body_size(body)};
    uint8_t *at = to;

    for (size_t i = 0, start = 0; i < body->part_count; start = body->parts[i++].end) {
        struct span part = {body->start + start, body->parts[i].end - start};
        enum part_style style = body->parts[i].style;

        if (is_left_raw(compressor, body, part)) {
            at = put_raw_frame(at, part, false);
            continue;
        }
        set_style(compressor->zstd, level_for(compressor->level, style, part.size), style);

        size_t size = ZSTD_compress2(compressor->zstd, at, ZSTD_compressBound(part.size), part.data,
                                     part.size);
        if (ZSTD_isError(size))
            return 0;
        at += size;
    }
    if (evlog_marker_find((struct span){to, (size_t)(at - to)}))
        at = put_raw_frame(to, whole, true);
    return (size_t)(at - to);
}
