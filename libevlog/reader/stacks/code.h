/*
 * All that a reader and its cursors know of the traced programs' code: the modules, the names of
 * addresses in them, and the frames of stacks. It only grows, and one lock guards it.
 */
#ifndef EVLOG_READER_STACKS_CODE_H
#define EVLOG_READER_STACKS_CODE_H

#include "format/symbols.h"
#include "reader/names.h"

#include <pthread.h>

struct module {
    struct evlog_module shown;
    uint64_t build_key; /* a hash of its build id */
    bool is_runtime;
};

/* One address of one module. */
struct place {
    const struct naming *naming; /* NULL if there is none */
    uint32_t count;
    struct evlog_frame frames[]; /* outermost first; each lacks what depends on its caller */
};

struct code {
    pthread_mutex_t lock;
    evlog_namer *namer;
    void *namer_context;
    struct map modules;   /* by the hash and the size of their spelling */
    struct map stored;    /* namings, by a build key and an address */
    struct map places;    /* by a module and an address */
    struct map functions; /* indexes plus 1, by a module and the hash of a name */
    struct map frames;    /* by a caller and a place, but for its first */
    struct buffer owned;  /* of pointers to all that has been allocated */
    size_t stored_bytes;
    uint32_t frame_count;
    struct frame_node *spare_nodes;
    size_t spare_node_count;
    struct buffer records; /* from evlog_code_symbols() */
};

/* Returns NULL if there is no memory. */
struct code *evlog_code_new(void);
void evlog_code_free(struct code *code);

/* These take the lock. They return false or NULL if there is no memory. */

bool evlog_code_add_symbols(struct code *code, const struct record *record, const uint8_t *body);

/* If the name stands for code that has a name, returns that one; otherwise the name itself. */
const struct evlog_name *evlog_code_name_shown(struct code *code, struct names *names,
                                               const struct evlog_name *name);

/*
 * frames.c: the frame of a function that has a name and no address, as in another format's profile.
 * `caller` may be NULL. It is returned in place of the frame if there are too many already.
 */
const struct evlog_frame *evlog_code_named_frame(struct code *code,
                                                 const struct evlog_frame *caller,
                                                 const char *module, struct evlog_symbol symbol);

/* Makes `records` name all the code that has been met so far. */
bool evlog_code_symbols(struct code *code);

/* These need the lock, and return NULL if there is no memory. */

void *evlog_code_allocate(struct code *code, size_t size);
const struct module *evlog_code_module(struct code *code, struct span spelling);
const struct place *evlog_code_place(struct code *code, const struct module *module,
                                     uint64_t address);

/* Gives the symbol an address of its own in the module, which is a hash of it. */
const struct place *evlog_code_named_place(struct code *code, const struct module *module,
                                           struct evlog_symbol symbol);

/* own_code.c: whether something is part of what every program runs on, and so not its own. */
bool evlog_module_is_runtime(const char *name);
bool evlog_function_is_runtime(const char *function, const char *file);

#endif
