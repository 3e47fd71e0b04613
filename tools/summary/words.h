/* How the findings and the text put figures and names into words. */
#ifndef EVLOG_SUMMARY_WORDS_H
#define EVLOG_SUMMARY_WORDS_H

#include "common/number.h"
#include <evlog/summary.h>

const char *phase_label(const struct evlog_name *name);

/* `part` as a share of `whole`, from 0 up; NaN if either is not known or there is no whole. */
double share_of(int64_t part, int64_t whole);

/* "62.9%", or "-" for NaN. Only nothing is "0%", and only everything "100%". */
struct human human_share(double share);

/* As human_size(), and "-" if not known. */
struct human human_bytes(int64_t bytes);

/* A moment in the trace, as --from takes it, with enough digits to zoom by: "1.204s". */
struct human human_time(int64_t ns);

/* "EAGAIN", or the number if it has no name. */
struct human human_errno(int number);

const char *plural(uint64_t count);

/* "phase parse", "run" */
void append_change_subject(struct buffer *buffer, const struct evlog_change *change);

/* "self CPU" for self_cpu_ns, and so on. */
const char *change_figure(const struct evlog_change *change);
struct human change_value(const struct evlog_change *change, int64_t value);

/* "+31.5%", "-4.0%", "new" or "gone". */
struct human change_growth(const struct evlog_change *change);

#endif
