/*
 * The conversions of a printf format, and what a text row stores for each, in the format's order:
 * a word for a `*` width, a word for a `*` precision, then the value. A word is 8 bytes; a string
 * is a u32 size and its bytes, with no padding. A conversion that was formatted at the call stores
 * just the resulting string, and one that stores nothing has no words for its stars either.
 */
#ifndef EVLOG_FORMAT_CONVERSION_H
#define EVLOG_FORMAT_CONVERSION_H

#include "base/bytes.h"

#define CONVERSION_ABSENT (-1)
#define CONVERSION_STAR (-2)

/* The size that stands for a NULL passed to %s. */
#define NULL_STRING_SIZE UINT32_MAX

enum conversion_store {
    STORE_NOTHING,  /* "%%" prints a percent sign, "%n" nothing, and an unknown one itself */
    STORE_SIGNED,   /* d i: a word, of which the low `bits` count */
    STORE_UNSIGNED, /* u o x X b B c: the same */
    STORE_POINTER,  /* p: a word */
    STORE_DOUBLE,   /* a A e E f F g G: a word */
    STORE_STRING,   /* s */
    STORE_FORMATTED /* m, long doubles, wide characters, and the flags ' and I */
};

enum conversion_flag {
    FLAG_LEFT = 1 << 0,      /* - */
    FLAG_SIGN = 1 << 1,      /* + */
    FLAG_SPACE = 1 << 2,     /* space */
    FLAG_ALTERNATE = 1 << 3, /* # */
    FLAG_ZERO = 1 << 4,      /* 0 */
    FLAG_GROUPED = 1 << 5,   /* ' */
    FLAG_LOCAL = 1 << 6      /* I */
};

/* The flags' characters, in the order of their bits. */
#define CONVERSION_FLAGS "-+ #0'I"

struct conversion {
    struct span text; /* from the percent sign to the letter */
    enum conversion_store store;
    char letter; /* 0 if it is not one that printf knows */
    unsigned flags;
    unsigned bits;      /* of an integer: 8, 16, 32 or 64; 128 for a long double; 64 if wide */
    unsigned fast_bits; /* the N of "wfN", if it is over 8; otherwise 0 */
    int width;          /* a number, CONVERSION_ABSENT or CONVERSION_STAR */
    int precision;
    /* As in "%2$*1$d", counting from 1; 0 for the next argument. Only the writer needs these. */
    unsigned value_argument;
    unsigned width_argument;
    unsigned precision_argument;
};

/*
 * Takes the plain text up to the next conversion, then that conversion. Returns false if there is
 * none; `plain` is then the rest of the format.
 */
bool evlog_conversion_next(struct cursor *format, struct span *plain,
                           struct conversion *conversion);

#endif
