/*
 * Numbers as text, without printf. Each put returns the place after what it wrote, adds no NUL, and
 * needs NUMBER_ROOM bytes, of which it may scribble on those that it does not use.
 */
#ifndef EVLOG_TOOLS_NUMBER_H
#define EVLOG_TOOLS_NUMBER_H

#include "base/buffer.h"
#include "base/digits.h"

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

/* Like 0x1f. */
char *put_hex(char *to, uint64_t value);

/* Two lower-case digits a byte. Needs exactly that room. */
char *put_hex_bytes(char *to, const void *bytes, size_t size);

/* Digits that read back as the same double or float; else NaN, Infinity or -Infinity. */
char *put_double(char *to, double value);
char *put_float(char *to, float value);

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
