/*
 * Events in, numbers out.
 *
 *     evlog_reader_start(reader, SUMMARY_READ_FLAGS);
 *     analysis = evlog_analysis_new(evlog_reader_overview(reader), &options);
 *     while ((count = evlog_reader_next(reader, &events)) > 0)
 *         evlog_analysis_add(analysis, events, count);
 *     summary = evlog_analysis_finish(analysis);
 *
 * The analysis takes each thread's `user` pointer for itself.
 */
#ifndef EVLOG_ANALYSIS_SUMMARY_H
#define EVLOG_ANALYSIS_SUMMARY_H

#include "analysis/results.h"

#define SUMMARY_READ_FLAGS (EVLOG_READ_CPU | EVLOG_READ_LOOSE_ORDER)

/* May be all zeros. */
struct summary_options {
    uint32_t slices;             /* the most that a timeline has; 0 means 1 */
    bool thread_phases;          /* keep a flat table of phases for each thread too */
    bool thread_trees;           /* keep a tree for each thread too */
    const char *const *overhead; /* globs of phase names, which must outlive the analysis */
    size_t overhead_count;
};

struct analysis;

/* `overview` must outlive the analysis. Returns NULL if there is no memory. */
struct analysis *evlog_analysis_new(const struct evlog_overview *overview,
                                    const struct summary_options *options);

/* Returns 0 or -ENOMEM. */
int evlog_analysis_add(struct analysis *analysis, const struct evlog_event *events, size_t count);

/* Call it once. The numbers live as long as the analysis. Returns NULL if memory ran out. */
const struct summary *evlog_analysis_finish(struct analysis *analysis);

/* Call it before the reader is freed. */
void evlog_analysis_free(struct analysis *analysis);

#endif
