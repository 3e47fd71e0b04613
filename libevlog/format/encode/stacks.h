/* Gathers the frames that a record's rows use, numbers them afresh, and writes their table. */
#ifndef EVLOG_FORMAT_ENCODE_STACKS_H
#define EVLOG_FORMAT_ENCODE_STACKS_H

#include "base/page_array.h"
#include "format/encode/table.h"

/* The modules, the addresses, the callers and the places each compress best by themselves. */
#define STACK_TABLE_PARTS 4

/* Starts zeroed, and takes no memory until a row has a stack. */
struct stack_list {
    struct span bytes; /* of the table; empty if no row has a stack */
    size_t part_sizes[STACK_TABLE_PARTS];

    struct page_array numbers; /* for each of the process's ids, the record's own or 0 */
    struct page_array frames;
    struct arena arena;
    struct span *modules;
    struct table_place *places;
    uint32_t *slots;     /* a hash table of the places; each is an index plus 1 */
    uint8_t *room;       /* for `bytes` */
    size_t module_bytes; /* of that room, for the spellings of modules */
    size_t module_count;
    size_t place_count;
    size_t slot_count;
};

/*
 * Puts the record's own ids into the table's rows. A stack that `input` cannot find becomes none.
 * Returns false if there is no memory.
 */
bool evlog_stack_list_fill(struct stack_list *list, struct table *table,
                           const struct block_input *input);

void evlog_stack_list_free(struct stack_list *list);

#endif
