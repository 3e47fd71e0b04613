/* What reading DWARF needs beyond the cursor of base/bytes.h. */
#ifndef EVLOG_UNWIND_NUMBERS_H
#define EVLOG_UNWIND_NUMBERS_H

#include "base/bytes.h"

/* Splits off the next bytes. If they are not there, both cursors have failed. */
static inline struct cursor take_part(struct cursor *cursor, uint64_t size)
{
    struct cursor part = cursor_over(take_bytes(cursor, size));

    part.failed = cursor->failed;
    return part;
}

/* Signed numbers are kept in two's complement, so that no arithmetic on them can overflow. */
static inline uint64_t sign_extended(uint64_t value, size_t bits)
{
    return bits && bits < 64 && value >> (bits - 1) ? value | UINT64_MAX << bits : value;
}

static inline uint64_t take_leb(struct cursor *cursor, bool is_signed)
{
    size_t left = cursor_left(cursor);
    uint64_t value = take_varint(cursor);

    return is_signed ? sign_extended(value, 7 * (left - cursor_left(cursor))) : value;
}

#endif
