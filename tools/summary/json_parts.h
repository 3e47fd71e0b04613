/* What the sections of the JSON share, and those that lie in files of their own. */
#ifndef EVLOG_SUMMARY_JSON_PARTS_H
#define EVLOG_SUMMARY_JSON_PARTS_H

#include "summary/json_report.h"

#include <math.h>

static inline void write_name(struct json *json, const char *key, const struct evlog_name *name)
{
    json_string(json, key, name ? name->text : NULL);
}

static inline void write_ids(struct json *json, const struct evlog_thread_summary *thread)
{
    json_figure(json, "pid", thread->process ? (int64_t)thread->process->pid : EVLOG_UNKNOWN);
    json_figure(json, "tid", thread->process ? (int64_t)thread->tid : EVLOG_UNKNOWN);
}

static inline void write_thread_reference(struct json *json,
                                          const struct evlog_thread_summary *thread)
{
    write_ids(json, thread);
    json_string(json, "thread", thread->name);
}

static inline void write_share(struct json *json, const char *key, double share)
{
    if (isnan(share))
        json_null(json, key);
    else
        json_double(json, key, share);
}

static inline void write_spread(struct json *json, const struct evlog_spread *spread)
{
    json_figure(json, "min_ns", spread->min_ns);
    json_figure(json, "p50_ns", spread->p50_ns);
    json_figure(json, "p99_ns", spread->p99_ns);
    json_figure(json, "max_ns", spread->max_ns);
}

/* Ends an object of a list that may be long. */
static inline void end_row(struct json *json, const struct report *report)
{
    json_end_object(json);
    output_drain(report->output);
}

/* With no allocation in the whole trace, they were not recorded. */
static inline void write_allocated(struct json *json, const struct report *report, const char *key,
                                   uint64_t value)
{
    if (report->summary->memory.allocations)
        json_unsigned(json, key, value);
    else
        json_null(json, key);
}

static inline int64_t slice_start(const struct evlog_summary *summary, uint32_t index)
{
    return summary->from_ns + index * summary->slice_ns;
}

/* json_ghc.c */
void write_gc(struct json *json, const struct report *report);
void write_cost_centres(struct json *json, const struct report *report);

/* json_resources.c */
void write_tasks(struct json *json, const struct report *report);
void write_locks(struct json *json, const struct report *report);
void write_calls(struct json *json, const struct report *report);
void write_memory(struct json *json, const struct report *report);

#endif
