/* Figures that are split by site. evlog/code.h says which stacks make one site. */
#ifndef EVLOG_ANALYSIS_FIGURES_SITES_H
#define EVLOG_ANALYSIS_FIGURES_SITES_H

#include "analysis/figures/rows.h"

/* Starts zeroed. Each row starts with a struct evlog_code_site. */
struct sites {
    struct map by_stack;     /* the stacks that have been seen */
    struct map by_functions; /* by the hash of a stack's functions, and the line */
    struct buffer rows;
};

/* The row of a stack, which may be NULL. A missing row is added, zeroed but for its site. */
void *evlog_site_row(struct analysis_context *context, struct sites *sites,
                     const struct evlog_frame *stack, size_t size);

/* As evlog_rows_take(). It gives no rows if none has a stack, and leaves `sites` empty. */
void *evlog_sites_take(struct analysis_context *context, struct sites *sites, row_order *order,
                       size_t *count);

void evlog_sites_free(struct sites *sites);

/* An order that is the same in every run, for rows whose figures are equal. */
int evlog_site_order(const struct evlog_code_site *first, const struct evlog_code_site *second);

/* These three are for rows of struct evlog_timed_site. `part` needs only the site's stack. */
void evlog_timed_sites_add(struct analysis_context *context, struct sites *sites,
                           const struct evlog_timed_site *part);
void evlog_timed_sites_merge(struct analysis_context *context, struct sites *into,
                             const struct sites *from);
evlog_timed_site_rows evlog_timed_sites_take(struct analysis_context *context, struct sites *sites);

#endif
