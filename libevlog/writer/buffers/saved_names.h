/*
 * Copies of the process's names in chunks, where a reader finds them after a crash and evlog-record
 * finds them at any time. A name is saved before any row uses it. These need the process's lock.
 */
#ifndef EVLOG_WRITER_SAVED_NAMES_H
#define EVLOG_WRITER_SAVED_NAMES_H

#include "writer/buffers/pool.h"

struct session;

struct saved_names {
    bool is_needed;     /* not if the chunks are private memory, which nobody else reads */
    bool is_up_to_date; /* if not, the names up to `count` have been saved */
    uint32_t count;
    struct chunk *chunk; /* where the next one goes; it leads to the earlier ones */
    uint32_t used;
};

/* Whether entries of this size can be saved now. If not, the pool may want growth. */
bool evlog_saved_names_have_room(struct session *session, size_t size);

/* Saves a name that is new or has a new layout. There must be room for it. */
void evlog_saved_names_add(struct session *session, uint32_t id);

/* The same for a frame of a stack. Returns false if it has to be saved later. */
bool evlog_saved_names_add_frame(struct session *session, uint32_t id,
                                 const struct frame_entry *frame);

/* Saves the names that the process had before. Returns false if it has to be called again. */
bool evlog_saved_names_catch_up(struct session *session);

/* Gives their chunks back, so that all are saved anew. */
void evlog_saved_names_discard(struct session *session);

#endif
