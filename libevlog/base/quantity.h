/* Sizes and durations as people type them, for the writer's options and the tools' filters. */
#ifndef EVLOG_FORMAT_QUANTITY_H
#define EVLOG_FORMAT_QUANTITY_H

#include "base/bytes.h"

/* "1.5s", "200 ms", "40µs", "1m30s", "00:01:30", "-3s" or "0". Any other number needs its unit. */
bool evlog_parse_duration(struct span text, int64_t *ns);

/* "4096", "64K", "64MB", "64 MiB" or "1.5g". Every unit is a power of 1,024. */
bool evlog_parse_size(struct span text, uint64_t *bytes);

/* Without the white space at its ends. */
struct span evlog_trim(struct span text);

/* Whether `text` is `word` in any case, taking '_' for '-'. `word` is in lower case. */
bool evlog_is_word(struct span text, const char *word);

#endif
