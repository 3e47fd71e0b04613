/*
 * Finds how much two strings have in common. It may read STRING_STRIDE bytes before and after them.
 *
 * `is_wide` must be a constant, and true only in a function that is VECTOR_CODE. Vector code takes
 * a whole stride at once. Nearly all strings differ within one, so its branches are easy to
 * predict.
 */
#ifndef EVLOG_FORMAT_LIKENESS_H
#define EVLOG_FORMAT_LIKENESS_H

#include "base/bytes.h"
#include "base/cpu.h"

#define STRING_STRIDE ((size_t)64)

static inline size_t least(size_t a, size_t b)
{
    return a < b ? a : b;
}

#ifdef VECTOR_CODE
#include <immintrin.h>

VECTOR_CODE static inline uint32_t equal_bytes(const uint8_t *a, const uint8_t *b)
{
    return (uint32_t)_mm256_movemask_epi8(_mm256_cmpeq_epi8(_mm256_loadu_si256((const void *)a),
                                                            _mm256_loadu_si256((const void *)b)));
}

/* Has a bit for each byte of a stride, which is set if the two differ there. */
VECTOR_CODE static inline uint64_t differences(const uint8_t *a, const uint8_t *b)
{
    return ~(equal_bytes(a, b) | (uint64_t)equal_bytes(a + 32, b + 32) << 32);
}

VECTOR_CODE static inline size_t same_at_start_of_stride(const uint8_t *a, const uint8_t *b)
{
    return _tzcnt_u64(differences(a, b));
}

VECTOR_CODE static inline size_t same_at_end_of_stride(const uint8_t *a, const uint8_t *b)
{
    return _lzcnt_u64(differences(a, b));
}
#endif

static inline size_t step_of(bool is_wide)
{
    return is_wide ? STRING_STRIDE : sizeof(uint64_t);
}

/* These two count the equal bytes at one end of a step. */
static inline __attribute__((always_inline)) size_t same_at_start(const uint8_t *a,
                                                                  const uint8_t *b, bool is_wide)
{
#ifdef VECTOR_CODE
    if (is_wide)
        return same_at_start_of_stride(a, b);
#endif
    uint64_t bits = load64(a) ^ load64(b);
    return bits ? (size_t)__builtin_ctzll(bits) / 8 : step_of(is_wide);
}

static inline __attribute__((always_inline)) size_t same_at_end(const uint8_t *a, const uint8_t *b,
                                                                bool is_wide)
{
#ifdef VECTOR_CODE
    if (is_wide)
        return same_at_end_of_stride(a, b);
#endif
    uint64_t bits = load64(a) ^ load64(b);
    return bits ? (size_t)__builtin_clzll(bits) / 8 : step_of(is_wide);
}

static inline __attribute__((always_inline)) size_t
common_prefix(const uint8_t *a, const uint8_t *b, size_t limit, bool is_wide)
{
    size_t same = same_at_start(a, b, is_wide);

    for (size_t seen = step_of(is_wide); same == seen && seen < limit; seen += step_of(is_wide))
        same += same_at_start(a + seen, b + seen, is_wide);
    return least(same, limit);
}

static inline __attribute__((always_inline)) size_t
common_suffix(const uint8_t *a_end, const uint8_t *b_end, size_t limit, bool is_wide)
{
    const size_t step = step_of(is_wide);
    size_t same = same_at_end(a_end - step, b_end - step, is_wide);

    for (size_t seen = step; same == seen && seen < limit; seen += step)
        same += same_at_end(a_end - seen - step, b_end - seen - step, is_wide);
    return least(same, limit);
}

static inline __attribute__((always_inline)) bool is_same(const uint8_t *a, const uint8_t *b,
                                                          size_t size, bool is_wide)
{
    if (size > 4 * step_of(is_wide))
        return !memcmp(a, b, size);
    return common_prefix(a, b, size, is_wide) == size;
}

#endif
