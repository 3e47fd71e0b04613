/* Writes the preamble of a body. Like items of its lists stand together, for zstd's sake. */
#ifndef EVLOG_FORMAT_PREAMBLE_H
#define EVLOG_FORMAT_PREAMBLE_H

#include "format/encode/names.h"
#include "format/encode/sections.h"
#include "format/encode/stacks.h"

/* All that a preamble tells of. */
struct record_contents {
    const struct block_input *inputs;
    const struct member *members;
    size_t member_count;
    size_t phase_count; /* open ones, of all members; the first member's list goes on to them all */
    const struct anchor_list *anchors;
    const struct anchor_list *kept_anchors; /* those that the rows need */
    const struct table *table;
    const struct name_list *names;
    const struct span *stack_table;
    const struct sections *sections;
};

/* This does not need the sections to have been written. */
size_t evlog_preamble_bound(const struct record_contents *contents);

/* Returns the preamble's size, with the u32 in front of it, or 0 if a name holds a NUL. */
size_t evlog_preamble_put(uint8_t *to, const struct record_contents *contents);

#endif
