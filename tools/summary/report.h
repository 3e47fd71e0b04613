/* What evlog-summary found. Each format renders this. */
#ifndef EVLOG_SUMMARY_REPORT_H
#define EVLOG_SUMMARY_REPORT_H

#include "common/output.h"
#include <evlog/summary.h>

#define MAX_FINDINGS 6

struct finding {
    const char *kind; /* "loss", "deadlock", "lock", "cpu", "wait", "memory", "task", ... */
    char *text;       /* a sentence with untrusted names in it */
};

struct html;

struct report {
    struct output *output; /* a rendering drains it as it goes */
    const struct evlog_reader *reader;
    const struct evlog_summary *summary;
    const struct evlog_summary_options *options;
    struct html *html; /* NULL for the other formats */
    bool is_filtered;
    const char *baseline_path; /* NULL with no baseline */
    struct evlog_comparison comparison;
    double fail_above; /* in percent; negative if not asked for */
    struct finding findings[MAX_FINDINGS];
    size_t finding_count;
};

static inline bool exceeds_limit(const struct report *report, const struct evlog_change *change)
{
    return report->fail_above >= 0 && evlog_change_exceeds(change, report->fail_above);
}

/* Fills in the findings, the most pressing first. Returns false if there is no memory. */
bool findings_make(struct report *report);
void findings_free(struct report *report);

#endif
