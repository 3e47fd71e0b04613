/*
 * Pairs lock waits, holds, calls and tasks. This is the only place that says which event closes
 * which; evlog/reader.h gives the rules.
 */
#ifndef EVLOG_READER_EVENTS_PAIRING_H
#define EVLOG_READER_EVENTS_PAIRING_H

#include "reader/events/traced_thread.h"

/* Adds an event of the group of locks, calls or tasks to the batch, and returns it. */
struct evlog_event *evlog_pair(struct batch *batch, struct traced_thread *thread,
                               const struct raw_event *raw);

/* Leaves unfinished what the row would have closed. Only a copy of a trace has such rows. */
void evlog_pair_give_up(struct batch *batch, struct traced_thread *thread,
                        const struct raw_event *raw);

/* Gives an implied first event to each wait, hold and call of a thread that comes into view. */
void evlog_pairs_show(struct batch *batch, struct traced_thread *thread, int64_t time_ns);

/*
 * Marks the thread's waits, holds and calls as unfinished, the newest first. `flags` is for those
 * events, and with EVLOG_RESUMED they have no duration.
 */
void evlog_pairs_stop(struct batch *batch, struct traced_thread *thread, int64_t time_ns,
                      unsigned flags);

/* Notes a loss, after which the open tasks of the thread's process have no duration. */
void evlog_pairs_note_loss(struct batch *batch, const struct traced_thread *thread);

#endif
