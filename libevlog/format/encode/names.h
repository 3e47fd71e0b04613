/* The names that a record uses, numbered from 1 in the order in which it first does. */
#ifndef EVLOG_FORMAT_NAMES_H
#define EVLOG_FORMAT_NAMES_H

#include "format/encode/member.h"

struct name_list {
    size_t count; /* without names[0], which is empty */
    size_t bytes; /* of their texts, layouts and files */
    struct block_name *names;
    uint32_t *ids;
    uint16_t *of_shapes; /* each shape's name */
    uint16_t *of_phases; /* each open phase's */

    /* A hash table from an id to its number. */
    uint16_t *slots;
    size_t slot_count;
    size_t most;
    struct arena arena;
};

/* Returns 0, -EBADMSG if a name is missing or not sound, or -ENOMEM. */
int evlog_name_list_fill(struct name_list *list, const struct table *table,
                         const struct phase_begin *phases, size_t phase_count,
                         const struct block_input *input);

#endif
