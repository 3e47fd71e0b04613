#include "format/plane.h"

#include "format/plane_packing.h"

/* The first byte of a plane: the bits that a value takes, and this flag. */
#define MODE_DIFFERENCE 0x80

#define LEAST_SAMPLES 64
#define MOST_SAMPLES 256

typedef uint8_t byte_vector __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint64_t word_vector __attribute__((vector_size(16), aligned(1), may_alias));

struct mode {
    unsigned bits;
    bool difference; /* each byte is stored less the one before it */
    uint8_t base;    /* and less this */
};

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

/* Stores each byte less the one before it. It may write past the end, into the slack. */
static void put_differences(uint8_t *to, const uint8_t *plane, size_t count)
{
    to[0] = plane[0];
    for (size_t i = 1; i < count; i += sizeof(byte_vector))
        *(byte_vector *)(to + i) =
            *(const byte_vector *)(plane + i) - *(const byte_vector *)(plane + i - 1);
}

static uint8_t *put_mode(uint8_t *to, struct mode mode)
{
    *to++ = (uint8_t)(mode.bits | (mode.difference ? MODE_DIFFERENCE : 0));
    *to++ = mode.base;
    return to;
}

static uint8_t *put_plane(uint8_t *to, const uint8_t *plane, size_t count, bool is_quantity,
                          uint8_t *scratch)
{
    struct mode mode =
        count < 16 ? (struct mode){.bits = 8} : choose_mode(plane, count, is_quantity);

    if (mode.difference) {
        put_differences(scratch, plane, count);
        plane = scratch;
    }
    if (mode.bits < 8) {
        uint8_t *end = evlog_plane_pack(put_mode(to, mode), (struct span){plane, count}, mode.base,
                                        mode.bits, scratch + PLANE_BOUND(count));

        if (end)
            return end;
    }
    return put_bytes(put_mode(to, (struct mode){8, mode.difference, 0}), plane, count);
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

    evlog_plane_unpack(plane, packed.data, count, bits);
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
