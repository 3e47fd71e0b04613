/*
 * The plain form of a trace, in which a changed byte means something: each body is unpacked and
 * runs to the next header, and its sizes and the checksums are worked out afresh.
 */
#ifndef EVLOG_TESTS_FUZZ_PLAIN_H
#define EVLOG_TESTS_FUZZ_PLAIN_H

#include "target.h"

void append_plain(struct buffer *plain, struct span trace);

/* Bytes that are no header, and records whose checksum is odd, stay as they are. */
struct buffer trace_from_plain(struct span plain);

enum sample {
    SAMPLE_SMALL,
    SAMPLE_EVERY_KIND,
    SAMPLE_BUSY,
    SAMPLES
};

/*
 * Has the real writer make the scratch file t.evl. If `crashes`, its live file is left too, with
 * the last events.
 */
void write_sample(enum sample sample, bool crashes);

#endif
