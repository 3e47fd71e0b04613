/* Arithmetic on signed figures, of which the least, INT64_MIN, stands for one that is not known. */
#ifndef EVLOG_BASE_FIGURES_H
#define EVLOG_BASE_FIGURES_H

#include <stddef.h>
#include <stdint.h>

static inline int64_t larger(int64_t first, int64_t second)
{
    return first > second ? first : second;
}

static inline int64_t smaller(int64_t first, int64_t second)
{
    return first < second ? first : second;
}

/* The result of a comparison that sorts larger figures first. */
static inline int larger_first(int64_t first, int64_t second)
{
    return (first < second) - (first > second);
}

/* The sum is unknown only while every part is. Absurd parts do not overflow it. */
static inline void add_figure(int64_t *sum, int64_t part)
{
    if (part == INT64_MIN)
        return;
    if (*sum == INT64_MIN)
        *sum = part;
    else if (__builtin_add_overflow(*sum, part, sum))
        *sum = INT64_MAX;
}

/* The least power of two that is at least `size`. */
static inline size_t power_of_two_for(size_t size)
{
    return size < 2 ? 1 : (size_t)2 << (63 - __builtin_clzll(size - 1));
}

#endif
