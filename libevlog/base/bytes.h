/* Little-endian integers and varints, and a cursor that reads them from untrusted bytes. */
#ifndef EVLOG_FORMAT_BYTES_H
#define EVLOG_FORMAT_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "evlog needs a little-endian machine: payloads and buffers are stored as they lie in memory"
#endif

#define VARINT_MAX_SIZE 10

struct span {
    const uint8_t *data;
    size_t size;
};

static inline struct span span_of(const char *text)
{
    return (struct span){(const uint8_t *)text, strlen(text)};
}

static inline bool span_equal(struct span a, struct span b)
{
    return a.size == b.size && (a.data == b.data || !a.size || !memcmp(a.data, b.data, a.size));
}

static inline uint32_t load32(const void *from)
{
    uint32_t value;
    memcpy(&value, from, sizeof value);
    return value;
}

static inline uint64_t load64(const void *from)
{
    uint64_t value;
    memcpy(&value, from, sizeof value);
    return value;
}

/* For bytes that another process may be changing: the compiler must not read them again. */
static inline uint64_t load64_once(const void *from)
{
    typedef uint64_t unaligned_word __attribute__((aligned(1), may_alias));

    return *(const volatile unaligned_word *)from;
}

static inline void store32(void *to, uint32_t value)
{
    memcpy(to, &value, sizeof value);
}

static inline void store64(void *to, uint64_t value)
{
    memcpy(to, &value, sizeof value);
}

/* Takes 0, -1, 1, -2, 2... to 0, 1, 2, 3, 4... */
static inline uint64_t zigzag(int64_t value)
{
    return (uint64_t)value << 1 ^ (uint64_t)(value >> 63);
}

static inline uint64_t unzigzag(uint64_t value)
{
    return value >> 1 ^ (0 - (value & 1));
}

/* Each put returns the place after what it wrote. The caller has made room. */
static inline uint8_t *put_fixed(uint8_t *to, uint64_t value, size_t size)
{
    memcpy(to, &value, size);
    return to + size;
}

static inline uint8_t *put_bytes(uint8_t *to, const void *from, size_t size)
{
    if (size)
        memcpy(to, from, size);
    return to + size;
}

static inline uint8_t *put_varint(uint8_t *to, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *to++ = (uint8_t)(value | 0x80);
    *to++ = (uint8_t)value;
    return to;
}

static inline uint8_t *put_signed(uint8_t *to, int64_t value)
{
    return put_varint(to, zigzag(value));
}

static inline uint8_t *put_string(uint8_t *to, struct span string)
{
    return put_bytes(put_varint(to, string.size), string.data, string.size);
}

/* A take that cannot be met sets `failed` and gives zero, so a parser can check once at its end. */
struct cursor {
    const uint8_t *at;
    const uint8_t *end;
    bool failed;
};

static inline struct cursor cursor_over(struct span bytes)
{
    return (struct cursor){bytes.data, bytes.size ? bytes.data + bytes.size : bytes.data, false};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline uint64_t cursor_fail(struct cursor *cursor)
{
    cursor->failed = true;
    cursor->at = cursor->end;
    return 0;
}

static inline struct span take_bytes(struct cursor *cursor, uint64_t size)
{
    struct span bytes = {cursor->at, size <= cursor_left(cursor) ? size : cursor_fail(cursor)};

    if (bytes.size)
        cursor->at += bytes.size;
    return bytes;
}

static inline uint64_t take_fixed(struct cursor *cursor, size_t size)
{
    uint64_t value = 0;

    if (size > cursor_left(cursor))
        return cursor_fail(cursor);
    memcpy(&value, cursor->at, size);
    cursor->at += size;
    return value;
}

static inline uint64_t take_varint(struct cursor *cursor)
{
    uint64_t value = 0;

    for (unsigned shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
        uint8_t byte = *cursor->at++;

        value |= (uint64_t)(byte & 0x7f) << shift;
        /* A tenth byte has room for one bit only. */
        if (byte < 0x80)
            return shift < 63 || byte <= 1 ? value : cursor_fail(cursor);
    }
    return cursor_fail(cursor);
}

static inline uint64_t take_at_most(struct cursor *cursor, uint64_t limit)
{
    uint64_t value = take_varint(cursor);

    return value <= limit ? value : cursor_fail(cursor);
}

static inline int64_t take_signed(struct cursor *cursor)
{
    return (int64_t)unzigzag(take_varint(cursor));
}

static inline struct span take_string(struct cursor *cursor, size_t limit)
{
    return take_bytes(cursor, take_at_most(cursor, limit));
}

#endif
