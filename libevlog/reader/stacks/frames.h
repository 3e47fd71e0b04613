/*
 * Turns the ids of stacks in a block's payloads into frames. Each id is overwritten with the
 * address of its frame, so a stack goes wherever its payload is copied to, at no further cost.
 */
#ifndef EVLOG_READER_STACKS_FRAMES_H
#define EVLOG_READER_STACKS_FRAMES_H

#include "reader/stacks/code.h"

/* One reader's working memory. It starts zeroed. */
struct frame_finder {
    struct stack_table table;
    struct buffer modules; /* each of these has a pointer, or NULL, for each item of the table */
    struct buffer places;
    struct buffer frames;
};

/* Returns false if there is no memory. */
bool evlog_frames_find(struct frame_finder *finder, struct code *code, struct block *block);

void evlog_frame_finder_free(struct frame_finder *finder);

#endif
