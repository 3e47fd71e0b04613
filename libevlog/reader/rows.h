/* The reader's inner loop. */
#ifndef EVLOG_READER_ROWS_H
#define EVLOG_READER_ROWS_H

#include "reader/player.h"

/*
 * Turns the run's next rows into events, as evlog_lane_event() would, for as long as they are of
 * the common sorts and within the limits and the batch.
 */
void evlog_play_rows(struct lanes *lanes, struct lane *lane, struct run *run, struct limits limits);

#endif
