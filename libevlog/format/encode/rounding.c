#include "format/encode/rounding.h"

#include "base/cpu.h"
#include "base/figures.h"

/* This many deltas, and less than a unit before them, add up to less than 2^31. */
#define TILE 64

/* Multiplying by `inverse` and shifting is an exact division of anything below 2^31. */
struct divisor {
    uint32_t inverse;
    unsigned shift;
};

static struct divisor divisor_of(uint32_t unit)
{
    unsigned shift = 31 + (unsigned)__builtin_ctzll(power_of_two_for(unit));

    return (struct divisor){(uint32_t)((((uint64_t)1 << shift) + unit - 1) / unit), shift};
}

static void round_tile(struct rounding *rounding, struct divisor divisor, uint32_t *deltas,
                       size_t count)
{
    uint32_t ticks = rounding->rest, before = 0, bits = 0;

    for (size_t i = 0; i < count; i++) {
        uint32_t units =
            (uint32_t)((uint64_t)(ticks += deltas[i]) * divisor.inverse >> divisor.shift);

        bits |= deltas[i] = units - before;
        before = units;
    }
    rounding->rest = ticks - before * rounding->unit;
    rounding->bits |= bits;
    rounding->units += before;
}

#ifdef VECTOR_CODE
#include <immintrin.h>

/* Each number becomes the sum of itself and those before it. */
VECTOR_CODE static inline __m256i running_sums(__m256i numbers)
{
    numbers = _mm256_add_epi32(numbers, _mm256_slli_epi64(numbers, 32));
    numbers = _mm256_add_epi32(
        numbers, _mm256_shuffle_epi8(
                     numbers, _mm256_setr_epi64x(-1, 0x0706050407060504, -1, 0x0706050407060504)));

    __m256i lane_sums = _mm256_shuffle_epi32(numbers, 0xff);
    return _mm256_add_epi32(numbers, _mm256_permute2x128_si256(lane_sums, lane_sums, 0x08));
}

VECTOR_CODE static inline __m256i divide(__m256i numbers, __m256i inverse, __m256i shift)
{
    __m256i even = _mm256_mul_epu32(numbers, inverse);
    __m256i odd = _mm256_mul_epu32(_mm256_srli_epi64(numbers, 32), inverse);

    return _mm256_srlv_epi64(even, shift) | _mm256_slli_epi64(_mm256_srlv_epi64(odd, shift), 32);
}

/* Takes only whole tiles, and returns how many deltas that is. */
VECTOR_CODE static size_t round_tiles_wide(struct rounding *rounding, struct divisor divisor,
                                           uint32_t *deltas, size_t count)
{
    const __m256i inverse = _mm256_set1_epi64x(divisor.inverse);
    const __m256i shift = _mm256_set1_epi64x(divisor.shift);
    const __m256i last = _mm256_set1_epi32(7), rotation = _mm256_setr_epi32(7, 0, 1, 2, 3, 4, 5, 6);
    struct rounding state = *rounding;
    __m256i bits = _mm256_setzero_si256();
    uint32_t lanes[8];
    size_t at = 0;

    for (; at + TILE <= count; at += TILE) {
        __m256i ticks = _mm256_set1_epi32((int)state.rest), before = _mm256_setzero_si256();

#pragma GCC unroll 8
        for (uint32_t *group = deltas + at; group < deltas + at + TILE; group += 8) {
            __m256i sums = running_sums(_mm256_loadu_si256((void *)group));
            __m256i units = divide(_mm256_add_epi32(ticks, sums), inverse, shift);
            __m256i rotated = _mm256_permutevar8x32_epi32(units, rotation);
            __m256i rounded = _mm256_sub_epi32(units, _mm256_blend_epi32(rotated, before, 1));

            _mm256_storeu_si256((void *)group, rounded);
            bits |= rounded;
            before = rotated;
            ticks = _mm256_add_epi32(ticks, _mm256_permutevar8x32_epi32(sums, last));
        }

        uint32_t units = (uint32_t)_mm256_cvtsi256_si32(before);
        state.rest = (uint32_t)_mm256_cvtsi256_si32(ticks) - units * state.unit;
        state.units += units;
    }
    _mm256_storeu_si256((void *)lanes, bits);
    for (size_t i = 0; i < 8; i++)
        state.bits |= lanes[i];
    *rounding = state;
    return at;
}
#endif

void evlog_round_deltas(struct rounding *rounding, uint32_t *deltas, size_t count)
{
    const struct divisor divisor = divisor_of(rounding->unit);
    size_t at = 0;

#ifdef VECTOR_CODE
    if (count >= TILE && has_vector_code())
        at = round_tiles_wide(rounding, divisor, deltas, count);
#endif
    for (; at < count; at += TILE)
        round_tile(rounding, divisor, deltas + at, count - at < TILE ? count - at : TILE);
}
