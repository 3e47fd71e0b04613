#include "common/number.h"

#include <evlog/reader.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef uint8_t eight_bytes __attribute__((vector_size(8)));
typedef uint16_t eight_pairs __attribute__((vector_size(16)));
typedef int8_t sixteen_digits __attribute__((vector_size(16)));

/* The hex digits of eight bytes, in the order of memory. */
static inline sixteen_digits hex_digits(uint64_t bytes)
{
    eight_pairs spread = __builtin_convertvector((eight_bytes)bytes, eight_pairs);
    sixteen_digits nibbles = (sixteen_digits)((spread >> 4 | spread << 8) & 0x0f0f);

    return nibbles + '0' + ((nibbles > 9) & ('a' - '0' - 10));
}

char *put_hex_bytes(char *to, const void *bytes, size_t size)
{
    const uint8_t *from = bytes;
    size_t i = 0;

    for (; i + 8 <= size; i += 8) {
        sixteen_digits digits = hex_digits(load64(from + i));

        memcpy(to + 2 * i, &digits, sizeof digits);
    }
    for (; i < size; i++) {
        to[2 * i] = "0123456789abcdef"[from[i] >> 4];
        to[2 * i + 1] = "0123456789abcdef"[from[i] & 15];
    }
    return to + 2 * size;
}

char *put_hex(char *to, uint64_t value)
{
    unsigned zeros = (unsigned)__builtin_clzll(value | 1) / 4;
    uint64_t highest_first = __builtin_bswap64(value << (4 * zeros));

    return put_hex_bytes(put_text(to, "0x"), &highest_first, sizeof highest_first) - zeros;
}

static char *put_real(char *to, double value, bool single)
{
    if (isnan(value))
        return put_text(to, "NaN");
    if (isinf(value))
        return put_text(to, value < 0 ? "-Infinity" : "Infinity");
    if (value != 0 && fabs(value) < 1e6 && value == trunc(value))
        return put_integer(to, (int64_t)value);

    for (int digits = single ? 6 : 15;; digits++) {
        int size = snprintf(to, NUMBER_ROOM, "%.*g", digits, value);

        if (digits == 17 || (single ? strtof(to, NULL) : strtod(to, NULL)) == value)
            return to + size;
    }
}

char *put_double(char *to, double value)
{
    return put_real(to, value, false);
}

char *put_float(char *to, float value)
{
    return put_real(to, value, true);
}

void append_integer(struct buffer *buffer, int64_t value)
{
    char *to = buffer_reserve(buffer, NUMBER_ROOM);

    if (to)
        buffer_advance(buffer, put_integer(to, value));
}

/* A value of about 1 or more, rounded to three digits unless its whole part has more. */
static char *put_three_digits(char *to, double value)
{
    unsigned decimals = value < 9.995 ? 2 : value < 99.95 ? 1 : 0;
    unsigned scale = decimals == 2 ? 100 : decimals == 1 ? 10 : 1;
    uint64_t scaled = (uint64_t)(value * scale + 0.5);

    to = put_unsigned(to, scaled / scale);
    return decimals ? put_digits(put_text(to, "."), (uint32_t)(scaled % scale), decimals) : to;
}

char *put_duration(char *to, int64_t ns)
{
    if (ns == EVLOG_UNKNOWN)
        return put_text(to, "-");
    if (ns < 0) {
        *to++ = '-';
        ns = -ns;
    }
    if (ns < 1000)
        return put_text(put_small(to, (uint32_t)ns), " ns");
    if (ns < 999500)
        return put_text(put_three_digits(to, (double)ns / 1e3), " µs");
    if (ns < 999500000)
        return put_text(put_three_digits(to, (double)ns / 1e6), " ms");
    return put_text(put_three_digits(to, (double)ns / 1e9), " s");
}

struct human human_duration(int64_t ns)
{
    struct human human;

    *put_duration(human.text, ns) = '\0';
    return human;
}

struct human human_size(uint64_t bytes)
{
    static const char *const units[] = {" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"};
    struct human human;
    double value = (double)bytes;
    size_t unit = 0;

    for (; value >= 1023.5; unit++)
        value /= 1024;
    char *end = unit ? put_three_digits(human.text, value) : put_unsigned(human.text, bytes);
    *put_text(end, units[unit]) = '\0';
    return human;
}

struct human human_count(uint64_t count)
{
    struct human human;
    char digits[NUMBER_ROOM];
    size_t size = (size_t)(put_unsigned(digits, count) - digits);
    char *to = human.text;

    for (size_t i = 0; i < size; i++) {
        if (i && (size - i) % 3 == 0)
            *to++ = ',';
        *to++ = digits[i];
    }
    *to = '\0';
    return human;
}
