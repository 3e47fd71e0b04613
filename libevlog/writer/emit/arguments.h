/* Stores the arguments of evlog_printf() as format/conversion.h lays them out. */
#ifndef EVLOG_WRITER_ARGUMENTS_H
#define EVLOG_WRITER_ARGUMENTS_H

#include "base/bytes.h"

#include <stdarg.h>

enum argument_type {
    ARGUMENT_INT,
    ARGUMENT_LONG,
    ARGUMENT_DOUBLE,
    ARGUMENT_STRING,

    /* These are only in a signature. */
    ARGUMENT_BOUNDED_STRING, /* of "%.*s": an int, and then the string */
    ARGUMENT_CUT_STRING,     /* of "%.100s": the signature's next PRECISION_BITS have the number */
    ARGUMENT_ERROR,          /* of "%m", which takes errno */

    ARGUMENT_LONG_DOUBLE /* never in a signature */
};

/*
 * A signature lists the arguments of a format that needs no parsing at the call. It has three bits
 * for each, the first lowest, and a 1 above the last. It is 0 for any other format, and for one
 * that needs more than 64 bits.
 */
#define SIGNATURE_BITS 3
#define SIGNATURE_MOST 21
#define PRECISION_BITS 11

uint64_t evlog_arguments_signature(struct span format);

static inline enum argument_type signature_first(uint64_t signature)
{
    return (enum argument_type)(signature & ((1 << SIGNATURE_BITS) - 1));
}

/*
 * Stores the arguments of any format in `to`, of `room` bytes, and returns their size. What it
 * returns is over `room` if they do not fit. %m shows `error`. It may call snprintf().
 */
size_t evlog_arguments_put(uint8_t *to, size_t room, struct span format, va_list arguments,
                           int error);

/*
 * Whether the program has taught printf() a conversion that this format has, so that only printf()
 * knows the format's arguments. It is false for a format with %n, which must write nothing.
 */
bool evlog_arguments_are_custom(const char *format);

/* For such a format: stores the whole text as the argument of a "%s". */
size_t evlog_arguments_put_custom(uint8_t *to, size_t room, const char *format, va_list arguments,
                                  int error);

#endif
