/*
 * How a trace spells code and call stacks. A row holds the id of its stack's innermost frame, and
 * each frame leads to its caller. Every record has a table of the frames that its rows use.
 */
#ifndef EVLOG_FORMAT_STACK_TABLE_H
#define EVLOG_FORMAT_STACK_TABLE_H

#include "base/buffer.h"
#include "base/build_id.h"

/* These two ids stand in the place of a caller: there is none, or unwinding did not reach it. */
#define NO_FRAME 0
#define CUT_FRAME 1
#define FIRST_FRAME 2
#define MAX_FRAME_ID ((1 << 22) - 1)

/* Of a deeper stack, the innermost frames are kept. */
#define MAX_STACK_DEPTH 256

#define MAX_TABLE_FRAMES (1 << 20)
#define MAX_TABLE_MODULES 4096

/* A module is spelled as this, its build id in hex, a colon and its path. */
#define MODULE_PREFIX "build-id:"
#define MAX_MODULE_SIZE 1024

/* An address that has no name is shown as its module's name, this, and the address in hex. */
#define ADDRESS_MARK "+0x"

struct module_parts {
    struct span build_id;
    struct span path;
};

/* Returns false, and gives two empty spans, if the text does not spell a module. */
bool evlog_module_split(struct span spelling, struct module_parts *parts);

/* Whether a name with this text and source file stands for the code at an address of that file. */
bool evlog_name_is_code(struct span text, struct span file, uint64_t *address);

struct block_frame {
    uint32_t caller;    /* an id below the frame's own */
    uint64_t address;   /* as the module's file counts addresses */
    struct span module; /* empty for code that is in no file */
};

/* How a table gives a frame's place. A higher code is this much more than the place's index. */
enum place_code {
    PLACE_NEW,
    PLACE_AS_BEFORE, /* that of the latest frame whose caller had the same place */
    PLACE_NUMBERED
};

struct table_place {
    uint64_t address;
    uint32_t module;   /* an index */
    uint32_t follower; /* for PLACE_AS_BEFORE: 1 more than an index, or 0 */
};

struct table_frame {
    uint32_t caller; /* an id */
    uint32_t place;  /* an index */
    uint32_t depth;
};

/* A table as it has been read. It starts zeroed, and can be used again. */
struct stack_table {
    struct buffer modules; /* of struct span, into the table's bytes */
    struct buffer places;  /* of struct table_place */
    struct buffer frames;  /* of struct table_frame, from FIRST_FRAME on */
};

/* Returns 0, -EBADMSG or -ENOMEM. After a failure the table is empty. */
int evlog_stack_table_take(struct stack_table *table, struct span bytes);
void evlog_stack_table_free(struct stack_table *table);

#endif
