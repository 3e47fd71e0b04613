/* What evlog-summary found, and its renderings. */
#ifndef EVLOG_SUMMARY_REPORT_H
#define EVLOG_SUMMARY_REPORT_H

#include "analysis/baseline.h"
#include "analysis/summary.h"

#define MAX_FINDINGS 8

struct finding {
    const char *kind; /* "loss", "deadlock", "lock", "cpu", "wait", "memory", "task", ... */
    char *text;       /* a sentence with untrusted names in it */
};

struct report {
    const struct evlog_reader *reader;
    const struct summary *summary;
    const struct summary_options *options;
    const char *baseline_path; /* NULL with no baseline */
    struct comparison comparison;
    double fail_above; /* in percent; negative if not asked for */
    struct finding findings[MAX_FINDINGS];
    size_t finding_count;
};

#endif
