/* What evlog-summary found. Each format renders this. */
#ifndef EVLOG_SUMMARY_REPORT_H
#define EVLOG_SUMMARY_REPORT_H

#include "report/document.h"
#include "summary/settings.h"
#include <evlog/summary.h>
#include <stdlib.h>

#define MAX_FINDINGS 9

struct finding {
    const char *kind; /* "loss", "deadlock", "lock", "cpu", "wait", "memory", "task", ... */
    char *text;       /* a sentence with untrusted names in it */
    struct link link;
    bool is_alarming;
};

struct report {
    const struct settings *settings;
    const struct evlog_reader *reader;
    const struct evlog_summary *summary;
    const struct evlog_summary_options *options;
    bool is_for_page; /* the JSON leaves out what the page draws by other means */
    bool is_filtered;
    const char *baseline_path; /* NULL with no baseline */
    struct evlog_comparison comparison;
    double fail_above; /* in percent; negative if not asked for */
    struct finding findings[MAX_FINDINGS];
    size_t finding_count;

    /* report_choose_threads() fills these in. */
    const struct evlog_thread_summary **busiest_threads; /* all of them, the busiest first */
    EVLOG_ROWS(const struct evlog_thread_summary) shown_threads; /* in text; sums come last */
    struct buffer thread_sums;                                   /* pointers to those sums */
    bool shows_tids; /* names alone do not tell the threads apart */
};

static inline bool exceeds_limit(const struct report *report, const struct evlog_change *change)
{
    return report->fail_above >= 0 && evlog_change_exceeds(change, report->fail_above);
}

/* Fills in the findings, the most pressing first. Returns false if there is no memory. */
bool findings_make(struct report *report);
void findings_free(struct report *report);

/* Returns false if there is no memory. */
bool report_choose_threads(struct report *report);
void report_free_threads(struct report *report);

#endif
