/* The command `snapshot`. */
#ifndef EVLOG_CTL_SNAPSHOT_H
#define EVLOG_CTL_SNAPSHOT_H

#include "ctl/target.h"

#define DEFAULT_SNAPSHOT "snapshot-%t.evl"

/* `last_ns` is 0 for all of the trace. With `wanted` NULL, it prints the name that it chooses. */
enum status take_snapshot(struct target *target, int64_t last_ns, const char *wanted);

#endif
