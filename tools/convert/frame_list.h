/* Gives the reader's frames ids in a new trace. Inlined functions get none: symbols restore them.
 */
#ifndef EVLOG_TOOLS_CONVERT_FRAME_LIST_H
#define EVLOG_TOOLS_CONVERT_FRAME_LIST_H

#include "base/map.h"
#include "format/stack_table.h"

#include <evlog/reader.h>

/* Starts zeroed. */
struct frame_list {
    struct buffer frames; /* of const struct evlog_frame *, by their indexes */
    struct map spellings; /* by a module's address */
};

/* Returns the stack's id, or NO_FRAME if there is no memory. */
uint32_t frame_list_add(struct frame_list *list, const struct evlog_frame *stack);

bool frame_list_find(const struct frame_list *list, uint32_t id, struct block_frame *frame);
void frame_list_free(struct frame_list *list);

#endif
