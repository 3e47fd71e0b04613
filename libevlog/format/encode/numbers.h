/* Writes columns of numbers: as planes if they are long, and else as codes. */
#ifndef EVLOG_FORMAT_NUMBERS_H
#define EVLOG_FORMAT_NUMBERS_H

#include "format/encode/sections.h"
#include "format/plane.h"

#define NUMBER_SLOT_BITS 12

struct number_writer {
    /* Room to work in, for a value of each row. */
    uint64_t *residuals;
    uint8_t *plane;
    uint8_t *packing;

    /* The coded values so far, and by their hashes the low bits of their latest positions. */
    uint32_t count;
    uint64_t history[HISTORY];
    uint16_t positions[1 << NUMBER_SLOT_BITS];
};

/* Also empties the history. */
void evlog_numbers_take_arrays(struct number_writer *writer, struct arena *arena, size_t row_bytes);

/* Values of 2, 4 or 8 bytes, with PLANE_SLACK more after them. */
struct values {
    const void *data;
    size_t count;
    size_t size;      /* of each */
    uint64_t first;   /* gives the bytes that do not vary */
    uint64_t varying; /* has a bit set in each byte that may */
};

/* The style is STYLE_SKEWED for quantities, and STYLE_PATTERNS for labels. */
void evlog_numbers_put_planes(struct number_writer *writer, struct sections *sections,
                              struct values values, size_t plane_count, enum part_style style);

/* Codes each value by its entry in `writer->residuals`, or as a repeat if that is shorter. */
void evlog_numbers_put_codes(struct number_writer *writer, struct sections *sections,
                             const uint64_t *values, size_t count);

/*
 * Writes the rest of a column's head, and its values. Each has been sign-extended from `width`
 * bytes to 8. With `is_guess`, a value may be several fields.
 */
void evlog_numbers_put(struct number_writer *writer, struct sections *sections,
                       struct values values, size_t width, bool is_guess);

#endif
