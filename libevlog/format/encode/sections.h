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

/* Makes one body of the preamble and the sections. */
void evlog_sections_join(const struct sections *sections, struct span preamble, struct body *body);

/* A code with its extra bytes. */
struct code {
    unsigned code;
    unsigned extra_size;
    uint64_t extra;
};

static inline struct code code_of_number(uint64_t number)
{
    unsigned size = (unsigned)(67 - __builtin_clzll(number | 1)) / 8;
    unsigned wide = CODE_WIDE - 16 + 16 * size + (unsigned)(number >> 4 * size >> 4 * size);
    bool is_wide = number >= CODE_WIDE;

    return (struct code){is_wide ? wide : (unsigned)number, is_wide ? size : 0, number};
}

static inline struct code code_of_repeat(uint32_t distance)
{
    uint32_t beyond = distance - FAR_DISTANCE;
    bool is_far = distance >= FAR_DISTANCE;

    return (struct code){is_far ? CODE_FAR_REPEAT + (beyond >> 8) : CODE_REPEAT - 1 + distance,
                         is_far, beyond};
}

static inline void put_code(uint8_t **codes, uint8_t **extras, struct code code)
{
    *(*codes)++ = (uint8_t)code.code;
    store64(*extras, code.extra);
    *extras += code.extra_size;
}

#endif
