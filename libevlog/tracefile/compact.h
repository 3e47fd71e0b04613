/* Makes room within a flight recorder's file, for a writer that can make no new one. */
#ifndef EVLOG_TRACEFILE_COMPACT_H
#define EVLOG_TRACEFILE_COMPACT_H

#include "tracefile/output.h"

/*
 * Drops the oldest records, and moves up to `kept` bytes of the newest to the front. The traces
 * that go on there begin a new part. The newest stay whole in their old place until the last step,
 * so a kill meanwhile loses none of them, though the file then reads as damaged.
 */
void evlog_compact(struct output *output, uint64_t kept);

#endif
