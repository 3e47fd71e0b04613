/* Stores the arguments of evlog_printf() as format/conversion.h lays them out. */
#ifndef EVLOG_WRITER_ARGUMENTS_H
#define EVLOG_WRITER_ARGUMENTS_H

#include "base/bytes.h"

#include <stdarg.h>

/*
 * A signature lists the arguments of a format that needs no parsing at the call: two bits for each,
 * the first lowest, under a 1. It is 0 for any other format.
 */
enum argument_type {
    ARGUMENT_INT,
    ARGUMENT_LONG,
    ARGUMENT_DOUBLE,
    ARGUMENT_STRING,
    ARGUMENT_LONG_DOUBLE /* never in a signature */
};

#define SIGNATURE_MOST 15

uint32_t evlog_arguments_signature(struct span format);

static inline size_t signature_count(uint32_t signature)
{
    return (31 - (size_t)__builtin_clz(signature)) / 2;
}

static inline bool signature_has_strings(uint32_t signature)
{
    return signature & signature >> 1 & 0x55555555;
}

/*
 * Stores the arguments of any format in `to`, of `room` bytes, and returns their size. With `to`
 * NULL it only measures. What it returns is over `room` if they do not fit. %m shows `error`.
 */
size_t evlog_arguments_put(uint8_t *to, size_t room, struct span format, uint32_t signature,
                           va_list arguments, int error);

#endif
