/* Takes one byte of each value of a column. */
#include "format/plane.h"

#include "base/cpu.h"

void evlog_plane_split_portable(uint8_t *plane, const void *values, size_t count, size_t value_size,
                                size_t index)
{
    const uint8_t *from = (const uint8_t *)values + index;

    for (size_t i = 0; i < count; i++)
        plane[i] = from[i * value_size];
}

#ifdef VECTOR_CODE
#include <immintrin.h>

/* Each 16 bytes of values are shuffled to their own part of the result, and those are joined. */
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
