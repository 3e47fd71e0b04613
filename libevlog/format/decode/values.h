/* Reads columns of numbers and of strings from the sections of a body. */
#ifndef EVLOG_FORMAT_VALUES_H
#define EVLOG_FORMAT_VALUES_H

#include "format/coding.h"
#include "format/plane.h"

/*
 * Room after an unpacked body. New strings are put together there. It also lets a column run past
 * the end of its extra bytes or its affixes, so that those are checked once and not for each value.
 */
#define UNPACKED_ROOM (BLOCK_MAX_ROW_BYTES + 4 * STRING_STEP)

/* A string in a column is one word: its offset in the unpacked body, under its size. */
static inline uint32_t string_offset(uint64_t string)
{
    return (uint32_t)string;
}

static inline uint32_t string_size(uint64_t string)
{
    return (uint32_t)(string >> 32);
}

/* Where the keys of a shape go, and what its last one was. */
struct key_place {
    uint64_t *next; /* NULL if the shape has no keys */
    uint64_t last;
};

struct value_reader {
    struct cursor sections[SECTIONS];
    uint8_t *unpacked;
    uint8_t *new_strings;
    const uint8_t *new_strings_end;

    /* What each code stands for: a number or a distance, to which its extra bytes are added. */
    struct meaning {
        uint64_t base;
        uint64_t mask;
        uint64_t extra_size;
    } meanings[256];

    uint32_t number_count;
    uint32_t string_count;
    uint64_t numbers[HISTORY];
    uint64_t strings[HISTORY];
    uint8_t plane[BLOCK_MAX_ROWS / 2 + PLANE_SLACK];
};

/* Needed once, before all else. */
void evlog_values_prepare(struct value_reader *reader);

/* `sections` has been set. The body at `unpacked` has `size` bytes, then UNPACKED_ROOM. */
void evlog_values_start(struct value_reader *reader, uint8_t *unpacked, size_t size);

/*
 * Each reads the rest of a column's head and then its values, and returns false if they break a
 * rule. There are at most half of BLOCK_MAX_ROWS, and there is room for PLANE_SLACK more.
 */
bool evlog_numbers_take(struct value_reader *reader, uint64_t *numbers, size_t count, size_t width);
bool evlog_strings_take(struct value_reader *reader, uint64_t *strings, size_t count);

/* The same for the `key_count` keys of some rows. */
bool evlog_keys_take(struct value_reader *reader, const uint16_t *row_shapes, size_t key_count,
                     struct key_place *places);

#endif
