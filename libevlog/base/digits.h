/*
 * Integers as text, without printf. Each put returns the place after what it wrote, adds no NUL,
 * and needs DIGITS_ROOM bytes, of which it may scribble on those that it does not use.
 */
#ifndef EVLOG_BASE_DIGITS_H
#define EVLOG_BASE_DIGITS_H

#include "base/bytes.h"

#define DIGITS_ROOM 32

/* "0000", "0001" and so on up to "9999". */
extern const char evlog_four_digits[10000][4];

/* Exactly `count` digits, from 1 to 8, of a value that has no more. */
static inline char *put_digits(char *to, uint32_t value, unsigned count)
{
    uint64_t digits = load32(evlog_four_digits[value / 10000]) |
                      (uint64_t)load32(evlog_four_digits[value % 10000]) << 32;

    store64(to, digits >> (64 - 8 * count));
    return to + count;
}

/* A value below 10^8. The count of digits does not wait for the digits, nor does what follows. */
static inline char *put_small(char *to, uint32_t value)
{
    if (value >= 10000)
        return put_digits(to, value,
                          5 + (value >= 100000) + (value >= 1000000) + (value >= 10000000));

    unsigned count = 1 + (value >= 10) + (value >= 100) + (value >= 1000);
    store64(to, load32(evlog_four_digits[value]) >> (32 - 8 * count));
    return to + count;
}

char *evlog_put_long_number(char *to, uint64_t value);

static inline char *put_unsigned(char *to, uint64_t value)
{
    return value < 100000000 ? put_small(to, (uint32_t)value) : evlog_put_long_number(to, value);
}

static inline char *put_integer(char *to, int64_t value)
{
    *to = '-';
    return put_unsigned(to + (value < 0), value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
}

#endif
