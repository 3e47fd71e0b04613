#include "format/plane.h"

#include "base/cpu.h"

/* The first byte of a plane: the bits that a value takes, and this flag. */
#define MODE_DIFFERENCE 0x80

#define LEAST_SAMPLES 64
#define MOST_SAMPLES 256
#define EACH_BYTE 0x0101010101010101

typedef uint8_t byte_vector __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint64_t word_vector __attribute__((vector_size(16), aligned(1), may_alias));

struct mode {
    unsigned bits;
    bool difference; /* each byte is stored less the one before it */
    uint8_t base;    /* and less this */
};

/* Bytes that do not fit the plane's bits, which follow the packed ones. */
struct patches {
    uint8_t *gaps;
    uint8_t *values;
    size_t count;
    size_t next; /* the index from which the next gap counts */
};

void evlog_plane_split_portable(uint8_t *plane, const void *values, size_t count, size_t value_size,
                                size_t index)
{
    const uint8_t *from = (const uint8_t *)values + index;

    for (size_t i = 0; i < count; i++)
        plane[i] = from[i * value_size];
}

#ifdef VECTOR_CODE
#include <immintrin.h>

/* Each 16 bytes of values are shuffled to their own part of the result, and the parts are joined.
 */
VECTOR_CODE static inline __attribute__((always_inline)) void
split_by_shuffle(uint8_t *plane, const uint8_t *values, size_t count, size_t value_size,
                 size_t index)
{
    const size_t per_part = 16 / value_size;
    __m256i shuffles[8];

    for (size_t part = 0; part < value_size; part++) {
        uint8_t shuffle[16];

        memset(shuffle, 0x80, sizeof shuffle);
        for (size_t i = 0; i < per_part; i++)
            shuffle[part * per_part + i] = (uint8_t)(i * value_size + index);
        shuffles[part] = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)shuffle));
    }
    for (size_t i = 0; i < count; i += 32, values += 32 * value_size) {
        __m256i joined = _mm256_setzero_si256();

#pragma GCC unroll 8
        for (size_t part = 0; part < value_size; part++) {
            __m256i halves = _mm256_loadu2_m128i((const void *)(values + 16 * (value_size + part)),
                                                 (const void *)(values + 16 * part));

            joined = _mm256_or_si256(joined, _mm256_shuffle_epi8(halves, shuffles[part]));
        }
        _mm256_storeu_si256((void *)(plane + i), joined);
    }
}

VECTOR_CODE static void split_vector(uint8_t *plane, const void *values, size_t count,
                                     size_t value_size, size_t index)
{
    if (value_size == 2)
        split_by_shuffle(plane, values, count, 2, index);
    else if (value_size == 4)
        split_by_shuffle(plane, values, count, 4, index);
    else
        split_by_shuffle(plane, values, count, 8, index);
}
#endif

void evlog_plane_split(uint8_t *plane, const void *values, size_t count, size_t value_size,
                       size_t index)
{
#ifdef VECTOR_CODE
    if (has_vector_code()) {
        split_vector(plane, values, count, value_size, index);
        return;
    }
#endif
    evlog_plane_split_portable(plane, values, count, value_size, index);
}

/* Finds the fewest bits, and a base, that hold all but about one in a hundred samples. */
static void choose_bits(struct mode *mode, const uint16_t *histogram, unsigned samples)
{
    unsigned outliers = samples / 80, common = 0;

    /*
     * Find a value that is too common to be an outlier. Only windows that contain it need be tried.
     */
    while (common < 256 && histogram[common] <= outliers)
        common++;
    for (unsigned bits = 0; bits < 8 && common < 256; bits = bits ? bits * 2 : 1) {
        unsigned window = 1U << bits, inside = 0, most = 0;

        for (unsigned i = 0; i < window; i++)
            inside += histogram[(common + i) & 255];
        for (unsigned base = common; base != common - window; base--) {
            if (inside > most) {
                most = inside;
                mode->base = (uint8_t)base;
            }
            inside += histogram[(base - 1) & 255];
            inside -= histogram[(base - 1 + window) & 255];
        }
        if (samples - most <= outliers) {
            mode->bits = bits;
            return;
        }
    }
    mode->base = 0;
}

static struct mode choose_mode(const uint8_t *plane, size_t count, bool is_quantity)
{
    uint16_t plain[256] = {0}, differences[256] = {0};
    size_t wanted = count / 32 < LEAST_SAMPLES ? LEAST_SAMPLES : count / 32;
    unsigned samples = (unsigned)(count - 1 < wanted ? count - 1 : wanted);
    struct mode mode = {.bits = 8};
    /* Pairs of samples that are equal: the more there are, the lower the entropy. */
    unsigned plain_pairs = 0, difference_pairs = 0;

    samples = samples < MOST_SAMPLES ? samples : MOST_SAMPLES;
    for (uint32_t i = 0; i < samples; i++) {
        /* Steps of the golden ratio, which no period in the data can keep time with. */
        size_t at = 1 + (samples == count - 1 ? i : (uint64_t)(i * 0x9e3779b9) * (count - 1) >> 32);

        plain_pairs += plain[plane[at]]++;
        difference_pairs += differences[(uint8_t)(plane[at] - plane[at - 1])]++;
    }
    /* Differences must save a quarter of a bit a byte, and more than the sample's luck would. */
    mode.difference = is_quantity && difference_pairs > plain_pairs + plain_pairs / 5 + samples / 8;
    choose_bits(&mode, mode.difference ? differences : plain, samples);
    return mode;
}

/* Applies the mode's difference and base, and pads the result with zeros to a whole word. */
static void subtract(uint8_t *to, const uint8_t *plane, size_t count, struct mode mode)
{
    uint8_t keep = mode.difference ? 0xff : 0;

    to[0] = (uint8_t)(plane[0] - mode.base);
    for (size_t i = 1; i < count; i += sizeof(byte_vector)) {
        byte_vector before = *(const byte_vector *)(plane + i - 1) & keep;

        *(byte_vector *)(to + i) = *(const byte_vector *)(plane + i) - before - mode.base;
    }
    store64(to + count, 0);
}

/* Moves the bytes of `word` that have bits outside `mask` to the patches. */
static uint64_t patch_word(struct patches *patches, uint64_t word, uint64_t mask, size_t first)
{
    while (word & ~mask) {
        unsigned shift = (unsigned)__builtin_ctzll(word & ~mask) & ~7U;

        patches->gaps = put_varint(patches->gaps, first + shift / 8 - patches->next);
        patches->values[patches->count++] = (uint8_t)(word >> shift);
        patches->next = first + shift / 8 + 1;
        word &= ~((uint64_t)0xff << shift);
    }
    return word;
}

static inline uint64_t spread(uint64_t word, unsigned bits)
{
    word = (word | word << (32 - 4 * bits)) & (((uint64_t)1 << 4 * bits) - 1) * 0x0000000100000001;
    word = (word | word << (16 - 2 * bits)) & (((uint64_t)1 << 2 * bits) - 1) * 0x0001000100010001;
    return (word | word << (8 - bits)) & (((uint64_t)1 << bits) - 1) * EACH_BYTE;
}

/* Leaves only bytes that fit `bits`. Returns false if so many do not that packing does not pay. */
static bool patch(uint8_t *bytes, size_t count, struct patches *patches, unsigned bits)
{
    const uint64_t mask = (((uint64_t)1 << bits) - 1) * EACH_BYTE;

    for (size_t i = 0; i < count;) {
        /* Most stretches need no patch, and those take no branch for each word. */
        for (; i + 2 * sizeof(word_vector) <= count; i += 2 * sizeof(word_vector)) {
            const word_vector *stretch = (const word_vector *)(bytes + i);
            word_vector both = stretch[0] | stretch[1];

            if ((both[0] | both[1]) & ~mask)
                break;
        }
        for (size_t end = i + 2 * sizeof(word_vector); i < end && i < count; i += 8)
            store64(bytes + i, patch_word(patches, load64(bytes + i), mask, i));
        if (patches->count > count / 8)
            return false;
    }
    return true;
}

/* Joins each two bytes of `bits` bits into one, in place. Compilers make vector code of this. */
static inline __attribute__((always_inline)) void join_pairs(uint8_t *bytes, size_t count,
                                                             unsigned bits)
{
    for (size_t i = 0; i < count; i += PLANE_SLACK) {
        uint16_t pairs[PLANE_SLACK / 2];
        uint8_t joined[PLANE_SLACK / 2];

        memcpy(pairs, bytes + i, sizeof pairs);
        for (size_t n = 0; n < sizeof joined; n++)
            joined[n] = (uint8_t)(pairs[n] | pairs[n] >> (8 - bits));
        memcpy(bytes + i / 2, joined, sizeof joined);
    }
}

/* Puts the low `bits` of each byte side by side, in place. Zeros follow up to a whole word. */
static void pack(uint8_t *bytes, size_t count, unsigned bits)
{
    count = (count + 7) / 8 * 8;
    if (bits == 1)
        join_pairs(bytes, count, 1);
    if (bits == 1 || bits == 2)
        join_pairs(bytes, count * bits / 2, 2);
    join_pairs(bytes, count * bits / 4, 4);
}

static uint8_t *put_mode(uint8_t *to, struct mode mode)
{
    *to++ = (uint8_t)(mode.bits | (mode.difference ? MODE_DIFFERENCE : 0));
    *to++ = mode.base;
    return to;
}

static size_t packed_size(size_t count, unsigned bits)
{
    return (count + 7) / 8 * bits;
}

static uint8_t *put_plane(uint8_t *to, const uint8_t *plane, size_t count, bool is_quantity,
                          uint8_t *scratch)
{
    struct mode mode =
        count < 16 ? (struct mode){.bits = 8} : choose_mode(plane, count, is_quantity);

    if (mode.bits < 8) {
        uint8_t *gaps = scratch + PLANE_BOUND(count);
        struct patches patches = {.gaps = gaps, .values = gaps + count / 2 + 8};

        subtract(scratch, plane, count, mode);
        if (patch(scratch, count, &patches, mode.bits)) {
            pack(scratch, count, mode.bits);
            to = put_bytes(put_mode(to, mode), scratch, packed_size(count, mode.bits));
            to = put_varint(to, patches.count);
            to = put_bytes(to, gaps, (size_t)(patches.gaps - gaps));
            return put_bytes(to, patches.values, patches.count);
        }
        mode = (struct mode){.bits = 8, .difference = mode.difference};
    }
    if (mode.difference) {
        subtract(scratch, plane, count, mode);
        plane = scratch;
    }
    return put_bytes(put_mode(to, mode), plane, count);
}

/* Whether the 8 bytes at `word` also start at one of the `count` places from `bytes` on. */
static bool has_word(const uint8_t *bytes, size_t count, const uint8_t *word)
{
    byte_vector found = {0};

    for (size_t at = 0; at < count; at += sizeof found) {
        byte_vector differing = {0};

#pragma GCC unroll 8
        for (size_t n = 0; n < 8; n++)
            differing |= *(const byte_vector *)(bytes + at + n) ^ word[n];
        found |= (byte_vector)(differing == 0);
    }
    return ((word_vector)found)[0] | ((word_vector)found)[1];
}

/* Looks at words from a few stretches. A period of up to about 250 bytes makes two of them equal.
 */
static bool seems_to_repeat(const uint8_t *bytes, size_t size)
{
    const size_t stretches = 4, window = 256, probes = 2;
    size_t found = 0;

    if (size < 2 * window)
        return true;
    for (size_t i = 0; i < stretches; i++) {
        const uint8_t *start = bytes + (size - window - 8 * probes - 8) / stretches * i;

        for (size_t probe = 0; probe < probes; probe++) {
            const uint8_t *word = start + 8 * probe;

            found += has_word(word + 1, window, word);
        }
    }
    return found >= stretches * probes / 4;
}

uint8_t *evlog_plane_put(uint8_t *to, const uint8_t *plane, size_t count, bool is_quantity,
                         uint8_t *scratch, bool *has_runs)
{
    uint8_t *end = put_plane(to, plane, count, is_quantity, scratch);

    /* With four or more values in a byte, what repeats would save is not worth the search. */
    *has_runs = (size_t)(end - to) > count / 3 && seems_to_repeat(to, (size_t)(end - to));
    return end;
}

uint8_t *evlog_plane_put_constant(uint8_t *to, uint8_t value)
{
    return put_varint(put_mode(to, (struct mode){.base = value}), 0);
}

static inline __attribute__((always_inline)) void unpack_bits(uint8_t *plane, const uint8_t *packed,
                                                              size_t count, unsigned bits)
{
    for (size_t i = 0; i < count; i += 8, packed += bits) {
        uint64_t word = 0;

        memcpy(&word, packed, bits);
        store64(plane + i, spread(word, bits));
    }
}

static void unpack(uint8_t *plane, const uint8_t *packed, size_t count, unsigned bits)
{
    if (bits == 0)
        memset(plane, 0, count);
    else if (bits == 1)
        unpack_bits(plane, packed, count, 1);
    else if (bits == 2)
        unpack_bits(plane, packed, count, 2);
    else if (bits == 4)
        unpack_bits(plane, packed, count, 4);
    else
        memcpy(plane, packed, count);
}

static void take_patches(struct cursor *cursor, uint8_t *plane, size_t count, size_t patch_count)
{
    struct cursor gaps = *cursor;

    for (size_t i = 0; i < patch_count; i++)
        take_at_most(cursor, count);

    struct span values = take_bytes(cursor, patch_count);
    for (size_t i = 0, at = 0; i < patch_count && !cursor->failed; i++, at++) {
        at += take_varint(&gaps);
        if (at < count)
            plane[at] = values.data[i];
        else
            cursor_fail(cursor);
    }
}

int evlog_plane_take(struct cursor *cursor, uint8_t *plane, size_t count)
{
    unsigned first = (unsigned)take_fixed(cursor, 1), bits = first & ~MODE_DIFFERENCE;
    uint8_t base = (uint8_t)take_fixed(cursor, 1);

    if (bits > 8 || (bits & (bits - 1)))
        return (int)cursor_fail(cursor);

    struct span packed = take_bytes(cursor, bits == 8 ? count : packed_size(count, bits));
    size_t patch_count = bits == 8 ? 0 : take_at_most(cursor, count);
    if (cursor->failed || (first == 0 && patch_count == 0))
        return base;

    unpack(plane, packed.data, count, bits);
    take_patches(cursor, plane, count, patch_count);
    for (size_t i = 0; base && i < count; i += sizeof(byte_vector))
        *(byte_vector *)(plane + i) += base;
    if (first & MODE_DIFFERENCE) {
        uint8_t sum = 0;

#pragma GCC unroll 8
        for (size_t i = 0; i < count; i++)
            plane[i] = sum += plane[i];
    }
    return -1;
}
