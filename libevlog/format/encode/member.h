/* What a record says about each of its blocks apart from the rows: its state, times and losses. */
#ifndef EVLOG_FORMAT_MEMBER_H
#define EVLOG_FORMAT_MEMBER_H

#include "format/encode/table.h"

struct phase_begin {
    uint64_t tick;
    uint32_t name;
};

struct member {
    /* Before the first row. */
    const struct phase_begin *phases;
    uint32_t depth;
    char thread_name[MAX_THREAD_NAME_SIZE + 1];

    uint32_t row_count;
    uint32_t rows_end;     /* an offset in the table's rows */
    uint8_t *last_advance; /* the payload of its last advance row, or NULL if only its first row is
                              one */
    uint64_t first_tick;   /* of the first and the last row */
    uint64_t last_tick;
    int64_t tick_offset; /* the first tick, less the guess from the first time */
    int64_t after_ns;    /* when the losses after the rows began */
};

/*
 * Brings the state from the start of the input's rows to the start of the block's. `phases` has
 * room for MAX_DEPTH. Returns false if the rows that it passes are malformed.
 */
bool evlog_member_catch_up(struct member *member, const struct block_input *input,
                           struct phase_begin *phases);

/* Copies the block's rows and adds them to the table. Returns false if they are malformed. */
bool evlog_member_add_rows(struct member *member, const struct block_input *input,
                           struct table *table);

/* Reads what the bookkeeping rows of a finished table say, and fills in each output. */
void evlog_members_survey(struct member *members, size_t count, const struct table *table,
                          const struct block_input *inputs, struct block_output *outputs,
                          const struct anchor_list *anchors);

/*
 * Keeps the anchors that the members' rows need, and leaves out of their ticks what the times in
 * the header tell by way of those.
 */
void evlog_members_lean_on_header(struct member *members, size_t count,
                                  const struct block_output *outputs, const struct anchor_list *all,
                                  struct anchor_list *kept);

#endif
