/* Figures as words for people, beyond those of common/number.h. */
#ifndef EVLOG_REPORT_HUMAN_H
#define EVLOG_REPORT_HUMAN_H

#include "common/number.h"

/* `text` is shorter than NUMBER_ROOM. */
struct human human_text(const char *text);

/* "-1,204", and "0.75" with up to six digits. */
struct human human_integer(int64_t value);
struct human human_real(double value);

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

#endif
