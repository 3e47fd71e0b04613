/* Goes on after another program has shortened, overwritten, renamed or removed the trace. */
#ifndef EVLOG_TRACEFILE_MEND_H
#define EVLOG_TRACEFILE_MEND_H

#include "tracefile/output.h"

/*
 * Makes sure that the current file has the trace's name, ends with a whole record and holds a
 * start record of each open trace. Returns 0 if records may be appended.
 */
int evlog_mend(struct output *output);

#endif
