/* The sections of a body while they are written, and the codes that go into two of them. */
#ifndef EVLOG_FORMAT_SECTIONS_H
#define EVLOG_FORMAT_SECTIONS_H

#include "format/coding.h"
#include "format/encode/arena.h"
#include "format/encode/body.h"

#define SECTION_MAX_CUTS 48

/* Where the character of a section's bytes changes, and what it was up to there. */
struct cut {
    uint32_t end;
    enum part_style style;
};

struct sections {
    uint8_t *starts[SECTIONS];
    uint8_t *at[SECTIONS];
    uint8_t cut_counts[SECTIONS];
    struct cut cuts[SECTIONS][SECTION_MAX_CUTS];
};

/* What a record's sections must have room for. */
struct section_sizes {
    size_t row_bytes;
    size_t shape_count;
    size_t preamble;
};

/* The most that the whole body takes. */
size_t evlog_sections_bound(const struct section_sizes *sizes);

/* Leaves the sections empty. */
void evlog_sections_take_arrays(struct sections *sections, struct arena *arena,
                                const struct section_sizes *sizes);

/* Gives the bytes of a section from `from` on a part of their own, if there are `least` or more. */
void evlog_section_cut(struct sections *sections, enum section section, const uint8_t *from,
                       size_t least, enum part_style style);

static inline size_t section_size(const struct sections *sections, enum section section)
{
    return (size_t)(sections->at[section] - sections->starts[section]);
}

/* Makes one body of the preamble and the sections. `body` has the preamble's parts already. */
void evlog_sections_join(const struct sections *sections, struct span preamble, struct body *body);

/* A code with its extra bytes. */
struct code {
    uint64_t word; /* the code, under the number of extra bytes */
    uint64_t extra;
};

/* Which of two codes it will be is hard to predict, so this is written to need no branch. */
static inline struct code choose_code(bool takes_first, struct code first, struct code second)
{
    uint64_t mask = 0 - (uint64_t)takes_first;

    return (struct code){second.word ^ ((first.word ^ second.word) & mask),
                         second.extra ^ ((first.extra ^ second.extra) & mask)};
}

static inline struct code code_of_number(uint64_t number)
{
    uint64_t size = (uint64_t)(67 - __builtin_clzll(number | 1)) / 8;
    uint64_t wide = CODE_WIDE - 16 + (16 + 256) * size + (number >> 4 * size >> 4 * size);

    return choose_code(number >= CODE_WIDE, (struct code){wide, number},
                       (struct code){number, number});
}

/* The same code, sooner if the number seldom needs more than one extra byte. */
static inline struct code code_of_small_number(uint64_t number)
{
    if (__builtin_expect(number >= 16 * 256, 0))
        return code_of_number(number);
    return (struct code){number < CODE_WIDE ? number : 256 + CODE_WIDE + (number >> 8), number};
}

static inline struct code code_of_repeat(uint32_t distance)
{
    uint32_t beyond = distance - FAR_DISTANCE;

    return choose_code(distance >= FAR_DISTANCE,
                       (struct code){256 + CODE_FAR_REPEAT + (beyond >> 8), beyond},
                       (struct code){CODE_REPEAT - 1 + distance, beyond});
}

static inline void put_code(uint8_t **codes, uint8_t **extras, struct code code)
{
    *(*codes)++ = (uint8_t)code.word;
    store64(*extras, code.extra);
    *extras += code.word >> 8;
}

#endif
