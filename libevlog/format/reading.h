/* A counter's floating-point reading is two words: its nearest integer, and then itself. */
#ifndef EVLOG_FORMAT_READING_H
#define EVLOG_FORMAT_READING_H

#include <math.h>
#include <stdint.h>

/* Halves go away from zero, and a NaN gives 0. It needs no libm, and raises no trap in the host. */
static inline int64_t nearest_integer(double value)
{
    if (isless(fabs(value), 0x1p52))
        return (int64_t)(value + copysign(0.5, value));
    if (isless(fabs(value), 0x1p63))
        return (int64_t)value;
    return isnan(value) ? 0 : signbit(value) ? INT64_MIN : INT64_MAX;
}

#endif
