/*
 * Numbers as text, without printf. Each put returns the place after what it wrote, adds no NUL, and
 * needs NUMBER_ROOM bytes, of which it may scribble on those that it does not use.
 */
#ifndef EVLOG_TOOLS_NUMBER_H
#define EVLOG_TOOLS_NUMBER_H

#include "base/buffer.h"
#include "base/bytes.h"

#define NUMBER_ROOM 48

/* Takes in what a run of puts wrote after buffer_reserve(), up to `end`. */
static inline void buffer_advance(struct buffer *buffer, const char *end)
{
    buffer->size = (size_t)(end - buffer->data);
}

/* In strict C11, plain mempcpy() is always a call. */
static inline char *put_text(char *to, const char *text)
{
    return __builtin_mempcpy(to, text, strlen(text));
}

/* "0000", "0001" and so on up to "9999". */
extern const char four_digits[10000][4];

/* Exactly `count` digits, from 1 to 8, of a value that has no more. */
static inline char *put_digits(char *to, uint32_t value, unsigned count)
{
    uint64_t digits =
        load32(four_digits[value / 10000]) | (uint64_t)load32(four_digits[value % 10000]) << 32;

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
    store64(to, load32(four_digits[value]) >> (32 - 8 * count));
    return to + count;
}

char *put_large(char *to, uint64_t value);

static inline char *put_unsigned(char *to, uint64_t value)
{
    return value < 100000000 ? put_small(to, (uint32_t)value) : put_large(to, value);
}

static inline char *put_integer(char *to, int64_t value)
{
    *to = '-';
    return put_unsigned(to + (value < 0), value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
}

/* Like 0x1f. */
char *put_hex(char *to, uint64_t value);

/* Two lower-case digits a byte. Needs exactly that room. */
char *put_hex_bytes(char *to, const void *bytes, size_t size);

/* Digits that read back as the same double or float; else NaN, Infinity or -Infinity. */
char *put_double(char *to, double value);
char *put_float(char *to, float value);

void append_unsigned(struct buffer *buffer, uint64_t value);
void append_integer(struct buffer *buffer, int64_t value);

/* A figure for people. As in printf("%s", human_size(n).text), it lasts for the statement. */
struct human {
    char text[NUMBER_ROOM];
};

/* Three significant digits: "412 ns", "41.0 µs", "9.90 ms", "5.10 s", "7200 s". Unknown is "-". */
char *put_duration(char *to, int64_t ns);
struct human human_duration(int64_t ns);

/* "512 B", "1.50 KiB", "114 MiB". */
struct human human_size(uint64_t bytes);

/* "4,100,212". */
struct human human_count(uint64_t count);

#endif
