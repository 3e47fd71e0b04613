/* The reader's inner loop. */
#ifndef EVLOG_READER_EVENTS_FAST_PATH_H
#define EVLOG_READER_EVENTS_FAST_PATH_H

#include "reader/events/stream_reader.h"

/*
 * Turns the decoded block's next rows into events, as evlog_traced_event() would, for as long as
 * they are of the common sorts and within the limits and the batch.
 */
void evlog_read_common_rows(struct batch *batch, struct traced_thread *thread,
                            struct decoded_block *decoded, struct limits limits);

#endif
