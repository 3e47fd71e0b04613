#include "format/plane_packing.h"

#include "base/cpu.h"

#define EACH_BYTE 0x0101010101010101

/* Bytes are packed in groups of this many. */
#define GROUP ((size_t)32)

/* A group in which some bytes do not fit. */
struct misfits {
    uint32_t start;
    uint32_t places; /* a bit for each of those bytes */
} __attribute__((packed, may_alias));

/* Puts the low `bits` of each byte side by side. The other bits are zeros. */
static inline uint64_t squeeze(uint64_t word, unsigned bits)
{
    word = (word | word >> (8 - bits)) & (((uint64_t)1 << 2 * bits) - 1) * 0x0001000100010001;
    word = (word | word >> (16 - 2 * bits)) & (((uint64_t)1 << 4 * bits) - 1) * 0x0000000100000001;
    return (uint32_t)(word | word >> (32 - 4 * bits));
}

static inline uint64_t spread(uint64_t word, unsigned bits)
{
    word = (word | word << (32 - 4 * bits)) & (((uint64_t)1 << 4 * bits) - 1) * 0x0000000100000001;
    word = (word | word << (16 - 2 * bits)) & (((uint64_t)1 << 2 * bits) - 1) * 0x0001000100010001;
    return (word | word << (8 - bits)) & (((uint64_t)1 << bits) - 1) * EACH_BYTE;
}

/* Packs a zero in place of each byte that does not fit, and returns their places. */
static uint32_t pack_group(uint8_t *to, const uint8_t *bytes, uint8_t base, unsigned bits)
{
    uint8_t rebased[GROUP];
    uint32_t places = 0;

    for (size_t i = 0; i < GROUP; i++)
        rebased[i] = (uint8_t)(bytes[i] - base);
    for (size_t i = 0; i < GROUP; i += 8, to += bits) {
        uint64_t word = load64(rebased + i);

        for (uint64_t over; (over = word & ~((((uint64_t)1 << bits) - 1) * EACH_BYTE));) {
            size_t place = (size_t)__builtin_ctzll(over) / 8;

            places |= 1U << (i + place);
            word &= ~((uint64_t)0xff << 8 * place);
        }
        store32(to, (uint32_t)squeeze(word, bits));
    }
    return places;
}

#ifdef VECTOR_CODE
#include <immintrin.h>

VECTOR_CODE static inline __attribute__((always_inline)) uint32_t
pack_group_wide(uint8_t *to, const uint8_t *bytes, uint8_t base, unsigned bits)
{
    __m256i values =
        _mm256_sub_epi8(_mm256_loadu_si256((const void *)bytes), _mm256_set1_epi8((char)base));
    const __m256i fits =
        _mm256_cmpeq_epi8(values, values & _mm256_set1_epi8((char)((1 << bits) - 1)));

    values &= fits;
    if (bits == 1)
        store32(to, (uint32_t)_mm256_movemask_epi8(_mm256_slli_epi16(values, 7)));
    if (bits >= 2) {
        /* Multiplications join neighbours, until the low byte of each 16 or 32 bits is full. */
        values = _mm256_maddubs_epi16(values, _mm256_set1_epi16((short)(1 | 256 << bits)));
        if (bits == 2)
            values = _mm256_madd_epi16(values, _mm256_set1_epi32(1 | 65536 << 4));

        __m128i packed =
            _mm_packus_epi16(_mm256_castsi256_si128(values), _mm256_extracti128_si256(values, 1));
        _mm_storeu_si128((void *)to, bits == 2 ? _mm_packus_epi16(packed, packed) : packed);
    }
    return ~(uint32_t)_mm256_movemask_epi8(fits);
}

VECTOR_CODE static inline __attribute__((always_inline)) struct misfits *
pack_groups_of(uint8_t *to, struct span whole, uint8_t base, unsigned bits, struct misfits *misfits)
{
    for (size_t at = 0; at < whole.size; at += GROUP, to += GROUP / 8 * bits) {
        uint32_t places = pack_group_wide(to, whole.data + at, base, bits);

        *misfits = (struct misfits){(uint32_t)at, places};
        misfits += places != 0;
    }
    return misfits;
}

VECTOR_CODE static struct misfits *pack_groups_wide(uint8_t *to, struct span whole, uint8_t base,
                                                    unsigned bits, struct misfits *misfits)
{
    return bits == 0   ? pack_groups_of(to, whole, base, 0, misfits)
           : bits == 1 ? pack_groups_of(to, whole, base, 1, misfits)
           : bits == 2 ? pack_groups_of(to, whole, base, 2, misfits)
                       : pack_groups_of(to, whole, base, 4, misfits);
}
#endif

/* Returns the end of the list of misfits. */
static struct misfits *pack_groups(uint8_t *to, struct span plane, uint8_t base, unsigned bits,
                                   struct misfits *misfits)
{
    size_t at = 0;

#ifdef VECTOR_CODE
    if (has_vector_code()) {
        at = plane.size / GROUP * GROUP;
        misfits = pack_groups_wide(to, (struct span){plane.data, at}, base, bits, misfits);
    }
#endif
    for (; at < plane.size; at += GROUP) {
        const uint8_t *bytes = plane.data + at;
        uint8_t padded[GROUP];

        if (plane.size - at < GROUP)
            bytes = memcpy(memset(padded, base, GROUP), bytes, plane.size - at);
        *misfits =
            (struct misfits){(uint32_t)at, pack_group(to + at / 8 * bits, bytes, base, bits)};
        misfits += misfits->places != 0;
    }
    return misfits;
}

uint8_t *evlog_plane_pack(uint8_t *to, struct span plane, uint8_t base, unsigned bits,
                          uint8_t *scratch)
{
    /* The values of the patches go first in `scratch`, and the list of misfits after them. */
    const size_t most_patches = plane.size / 8;
    struct misfits *const first = (void *)(scratch + most_patches);
    const struct misfits *const end = pack_groups(to, plane, base, bits, first);
    size_t patch_count = 0, next = 0;

    for (const struct misfits *group = first; group < end; group++)
        patch_count += (size_t)__builtin_popcount(group->places);
    if (patch_count > most_patches)
        return NULL;
    to = put_varint(to + packed_size(plane.size, bits), patch_count);

    uint8_t *values = scratch;
    for (const struct misfits *group = first; group < end; group++) {
        for (uint32_t places = group->places; places; places &= places - 1) {
            size_t at = group->start + (size_t)__builtin_ctz(places);

            to = put_varint(to, at - next);
            *values++ = (uint8_t)(plane.data[at] - base);
            next = at + 1;
        }
    }
    return put_bytes(to, scratch, patch_count);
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

void evlog_plane_unpack(uint8_t *plane, const uint8_t *packed, size_t count, unsigned bits)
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
