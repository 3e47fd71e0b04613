/* The parts of the text. Each prints nothing if it has nothing to say. */
#ifndef EVLOG_SUMMARY_SECTIONS_H
#define EVLOG_SUMMARY_SECTIONS_H

#include "analysis/rows.h"
#include "summary/text/table.h"
#include "summary/text/text.h"
#include "summary/words.h"

struct view {
    struct page *page;
    const struct report *report;
    const struct evlog_summary *summary;
    const struct text_options *options;
    EVLOG_ROWS(const struct evlog_thread_summary)
    threads;            /* those that are shown, then sums of the others */
    struct buffer sums; /* owns those */
    bool shows_tids;    /* names alone do not tell the threads apart */
};

/* A thread's name, and its id where that is needed. */
void append_thread(struct buffer *buffer, const struct view *view,
                   const struct evlog_thread_summary *thread);
void table_thread(struct table *table, const struct view *view,
                  const struct evlog_thread_summary *thread);

/* crowd.c */
void choose_threads(struct view *view);
void free_threads(struct view *view);

/* threads.c */
void print_endings(const struct view *view);
void print_losses(const struct view *view);
void print_off_cpu(const struct view *view);

/* timeline.c */
void print_timeline(const struct view *view);

/* phases.c */
void print_phases(const struct view *view);
void print_overhead(const struct view *view);

/* resources.c */
void print_locks(const struct view *view);
void print_calls(const struct view *view);
void print_memory(const struct view *view);

/* ghc.c */
void print_gc(const struct view *view);
void print_cost_centres(const struct view *view);

/* events.c */
void print_tasks(const struct view *view);
void print_messages(const struct view *view);
void print_counters(const struct view *view);

#endif
