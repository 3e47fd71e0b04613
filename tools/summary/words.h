/* How the findings and the text put figures and names into words. */
#ifndef EVLOG_SUMMARY_WORDS_H
#define EVLOG_SUMMARY_WORDS_H

#include "report/human.h"
#include <evlog/summary.h>

const char *phase_label(const struct evlog_name *name);

/* "self CPU" for self_cpu_ns, and so on. */
const char *change_figure(const struct evlog_change *change);
struct human change_value(const struct evlog_change *change, int64_t value);

/* "+31.5%", "-4.0%", "new" or "gone". */
struct human change_growth(const struct evlog_change *change);

#endif
