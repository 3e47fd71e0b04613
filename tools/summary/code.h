/* How the tables and the findings speak of functions, stacks and sites. */
#ifndef EVLOG_SUMMARY_CODE_H
#define EVLOG_SUMMARY_CODE_H

#include "common/call_tree.h"
#include "summary/report.h"

/* The page's own copy of the JSON has no use for stacks, and they are large. */
static inline bool writes_stacks(const struct document *document, const struct report *report)
{
    return document->format == DOCUMENT_JSON && !report->is_for_page;
}

/* A cell with what append_callers() gives. The frame may be NULL, as for the next two. */
void cell_callers(struct document *document, const struct column *column,
                  const struct evlog_frame *frame, size_t most);

/* For people: like "parser.c:120", or else the module. */
void cell_source(struct document *document, const struct column *column,
                 const struct evlog_frame *frame);

/* In JSON: "module", "file" and "line". */
void cells_of_place(struct document *document, const struct evlog_frame *frame);

/* In JSON: "function", its place and "stack". */
void cells_of_site(struct document *document, const struct evlog_code_site *site);

/* A list in JSON. `time_key` names each row's time. */
void table_of_sites(struct document *document, const struct report *report, const char *key,
                    evlog_timed_site_rows rows, const char *time_key, bool has_errors);

/*
 * Fills `sums` with a struct evlog_timed_site for each function of the sites, the longest first.
 * Each has the site of its function's longest row. Returns how many there are.
 */
size_t sum_timed_sites(evlog_timed_site_rows rows, struct buffer *sums);

/*
 * The frame that wanted the memory: the site's own, unless that only wraps the allocator, as
 * xmalloc() does, or has no name. It is then the first caller that will do, if there is one.
 */
const struct evlog_frame *allocating_frame(const struct evlog_code_site *site);

/* What that frame called in order to allocate, or NULL if it is the site's own. */
const struct evlog_frame *allocation_wrapper(const struct evlog_code_site *site);

/*
 * Likewise fills `sums` with a struct evlog_memory_site for each function, the largest at the peak
 * first. The function is that of allocating_frame() if `skips_wrappers`.
 */
size_t sum_memory_sites(struct evlog_memory_site *const *sites, size_t count, bool skips_wrappers,
                        struct buffer *sums);

/* Puts what holds more at the peak first. */
int compare_memory_sites(const struct evlog_memory_site *first,
                         const struct evlog_memory_site *second);

#endif
