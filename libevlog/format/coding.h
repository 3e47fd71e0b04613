/* What the encoder and the decoder agree on. The section "Columns" of the format defines it. */
#ifndef EVLOG_FORMAT_CODING_H
#define EVLOG_FORMAT_CODING_H

#include "format/block.h"

#define BLOCK_MAX_NAMES (BLOCK_MAX_ROWS + MAX_DEPTH)
#define SHAPE_PLANES 2
#define DELTA_PLANES 3

/* The parts of a body after its preamble, in their order. Each holds bytes of one character. */
enum section {
    SECTION_HEADS,   /* what each column is, and how it is stored */
    SECTION_PLANES,  /* the rows' shapes and deltas, then long columns of numbers */
    SECTION_CODES,   /* a byte for each value of the other columns */
    SECTION_AFFIXES, /* how much of each end a new string shares with an earlier one */
    SECTION_EXTRAS,  /* the low bytes of what a code can't hold */
    SECTION_TEXT,    /* the middles of new strings */
    SECTIONS
};

/* The low three bits of a name's traits are its level. */
enum name_trait {
    NAME_LEVEL_MASK = 7,
    NAME_HAS_LAYOUT = 8,
    NAME_HAS_NEW_FILE = 16 /* otherwise it has the file of the name before it */
};

enum shape_form {
    FORM_EMPTY,  /* its rows have no payload */
    FORM_FIELDS, /* a column for each field */
    FORM_KEYED   /* the same, after a first word that is in the block's one column of keys */
};

/* How a column's values lie in their payloads. */
enum column_type {
    COLUMN_NONE, /* ends a shape's columns */
    COLUMN_8_BITS,
    COLUMN_16_BITS,
    COLUMN_32_BITS,
    COLUMN_64_BITS,
    COLUMN_COUNTED,    /* a u32 size, then that many bytes */
    COLUMN_TERMINATED, /* bytes, then a NUL */
    COLUMN_PADDED,     /* bytes, then NULs up to the column's width */
    COLUMN_REST        /* bytes up to the end of the payload */
};

struct column {
    uint32_t type;  /* enum column_type */
    uint32_t width; /* the bytes that a value takes at the least */
};

#define MAX_COLUMNS 64

static inline bool column_is_number(enum column_type type)
{
    return type <= COLUMN_64_BITS;
}

/* How a column of numbers is stored. The low two bits are one of the first three. */
enum number_mode {
    NUMBERS_CONSTANT,
    NUMBERS_CODED,
    NUMBERS_PLANES,
    NUMBERS_DIFFERENCE = 4 /* each is stored less the one before it, and not less the base */
};

/* The earlier string from which a new one takes its two ends. */
enum string_mode {
    STRINGS_LIKE_LAST,
    STRINGS_LIKE_NAMED, /* each new string gives the distance back to its own */
    STRINGS_CONSTANT /* only the first is stored, like the last, and all the others are the same */
};

/*
 * A code below CODE_WIDE is a number itself. From there to CODE_REPEAT, each 16 codes give the top
 * four bits of a number that has one more extra byte. The rest repeat the value at some distance
 * back in the block's history, and those from CODE_FAR_REPEAT on have one extra byte for that.
 */
#define CODE_WIDE 64
#define CODE_REPEAT 177
#define CODE_FAR_REPEAT 224
#define FAR_DISTANCE (CODE_FAR_REPEAT - CODE_REPEAT + 1)
#define HISTORY 8192

#define MAX_AFFIX 255

/* Strings are copied in steps of this many bytes, so buffers have room to spare. */
#define STRING_STEP 32

/* May read and write up to STRING_STEP bytes past the ends. The two do not overlap otherwise. */
static inline uint8_t *put_in_steps(uint8_t *to, const uint8_t *from, size_t size)
{
    uint8_t step[STRING_STEP];

    if (size > 8 * STRING_STEP)
        return put_bytes(to, from, size);
    for (size_t at = 0; at == 0 || at < size; at += STRING_STEP) {
        memcpy(step, from + at, STRING_STEP);
        memcpy(to + at, step, STRING_STEP);
    }
    return to + size;
}

#endif
