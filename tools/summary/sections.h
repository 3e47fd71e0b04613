/*
 * The sections of a summary. Each is a file in sections/ with a function NAME_section(), which
 * describes its tables by report/document.h. meson.build lists them in the order of the output.
 */
#ifndef EVLOG_SUMMARY_SECTIONS_H
#define EVLOG_SUMMARY_SECTIONS_H

#include "base/figures.h"
#include "report/document.h"
#include "summary/report.h"
#include "summary/section_list.h"
#include "summary/words.h"

#define DECLARE_SECTION(name) \
    void name##_section(struct document *document, const struct report *report);
EACH_SECTION(DECLARE_SECTION)

/* A document_writer whose context is a struct report. */
void write_sections(struct document *document, const void *context);

/* The rest is what several sections share. */

static inline const char *text_of(const struct evlog_name *name)
{
    return name ? name->text : NULL;
}

/* The time from the step before, which is unknown if steps between the two are left out. */
static inline int64_t leg_ns(const struct evlog_step *step)
{
    return step->omitted_before ? EVLOG_UNKNOWN : step->time_ns - step[-1].time_ns;
}

/* One character of a sparkline, for a share of its height. */
static inline const char *spark_of(double share)
{
    static const char *const levels[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};

    return levels[share > 0 ? (int)(share * 7 + 0.5) : 0];
}

/* A number of allocations or of their bytes, which is unknown if the trace has no allocation. */
static inline int64_t if_allocating(const struct report *report, uint64_t value)
{
    return report->summary->memory.allocations ? (int64_t)value : EVLOG_UNKNOWN;
}

/* A thread's name, with its id where names alone do not tell the threads apart. */
void append_thread(struct buffer *buffer, const struct report *report,
                   const struct evlog_thread_summary *thread);
void cell_thread(struct document *document, const struct column *column,
                 const struct report *report, const struct evlog_thread_summary *thread);

void cell_number(struct document *document, const struct column *column,
                 const struct evlog_number *number);

void cell_label(struct document *document, const struct column *column,
                const struct evlog_label *label);

/* Appends what the slow phases do: "have op=SET", "wait for the lock table". */
void append_cause(struct buffer *text, const struct evlog_outlier *outlier);

/* Says on standard error if no event has a key or the value that an option names. */
void remark_on_groups(const struct report *found);

/* In JSON, "pid" and "tid". */
void cells_of_ids(struct document *document, const struct evlog_thread_summary *thread);

/* The least, the median, the 99th percentile and the greatest. The last three are that spare. */
void cells_of_spread(struct document *document, const struct evlog_spread *spread,
                     unsigned p50_spare, unsigned p99_spare, unsigned max_spare);

/* The `most` phases with the largest parts in a time: "rebalance 91.0%, push 4.2%". */
void cell_leading_phases(struct document *document, const struct column *column,
                         evlog_share_rows rows, int64_t whole_ns, size_t most);

/* The same in full, as a list in JSON. `count_key` may be NULL. */
void table_of_shares(struct document *document, const char *key, evlog_share_rows rows,
                     const char *count_key, const char *time_key);

/* A thread's own "no_phase", "phases" and "tree" in JSON. */
void write_phases_of_thread(struct document *document, const struct report *report,
                            const struct evlog_thread_summary *thread);

/* The part of the section on memory that says which code allocated it. */
void write_memory_sites(struct document *document, const struct report *report);

void link_to_peak(struct document *document, const struct evlog_memory_summary *memory);
struct link link_to_loss(const struct evlog_loss *loss);
struct link link_to_change(const struct evlog_change *change);
void link_to_name(struct document *document, enum link_kind kind, const struct evlog_name *name);

/* `link` with the thread's ids. */
void link_on_thread(struct document *document, const struct evlog_thread_summary *thread,
                    struct link link);

#endif
