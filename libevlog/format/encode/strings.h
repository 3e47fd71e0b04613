/*
 * Writes columns of strings. One that came by before is a repeat. A new one takes its two ends from
 * an earlier string, so that only its middle is left for zstd.
 */
#ifndef EVLOG_FORMAT_STRINGS_H
#define EVLOG_FORMAT_STRINGS_H

#include "format/encode/sections.h"

#define STRING_SLOT_BITS 12
#define BEGINNING_SLOT_BITS 10

/* Some bytes of the rows. */
struct string {
    uint32_t offset;
    uint32_t size;
};

struct string_writer {
    const uint8_t *rows; /* STRING_STRIDE bytes before and after them may be read */
    bool hurries;        /* time matters more than bytes */
    uint32_t count;
    struct string history[HISTORY];

    /* The low 16 bits of the latest position, by the hash of a string or of its beginning. */
    uint32_t positions[1 << STRING_SLOT_BITS]; /* under 16 more bits of the hash */
    uint16_t beginnings[1 << BEGINNING_SLOT_BITS];
};

void evlog_strings_start(struct string_writer *writer, const uint8_t *rows, bool hurries);

/* Writes the rest of a column's head, and its values. */
void evlog_strings_put(struct string_writer *writer, struct sections *sections,
                       const struct string *strings, size_t count);

#endif
