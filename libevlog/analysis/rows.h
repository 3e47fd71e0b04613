/* How the analyses collect rows and add up figures. A table in the making is a pointer buffer. */
#ifndef EVLOG_ANALYSIS_ROWS_H
#define EVLOG_ANALYSIS_ROWS_H

#include "base/buffer.h"
#include "base/figures.h"
#include "base/map.h"
#include <evlog/summary.h>

#include <stdlib.h>

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

/* The place of the next row after `slot`. NULL gives the first and follows the last. */
static inline void *next_slot(const struct buffer *table, void *slot)
{
    void **rows = BUFFER_ITEMS(table, void *);

    for (size_t i = slot ? (size_t)((void **)slot - rows) + 1 : 0; i < BUFFER_COUNT(table, void *);
         i++)
        if (rows[i])
            return &rows[i];
    return NULL;
}

/* The head of a for statement over the rows of a table in the making, which must not grow. */
/* NOLINTBEGIN(bugprone-macro-parentheses): these arguments are a type and a new variable */
#define EACH_ROW(type, row, table) \
    type *row, *row##_slot = NULL; \
    (row##_slot = next_slot(table, row##_slot)) && (row = *(void **)row##_slot);
/* NOLINTEND(bugprone-macro-parentheses) */

/* Moves a table in the making into a member of the results, sorted by a row_order. */
#define TAKE_ROWS(rows, table, order) ((rows).at = evlog_rows_take(table, order, &(rows).count))

#define FREE_ROWS(rows) evlog_rows_free((rows).at, (rows).count)

typedef int row_order(const void *first, const void *second);

/* The row of a table that is indexed by name, or NULL. */
static inline void *row_find(const struct buffer *table, const struct evlog_name *name)
{
    return name->index < BUFFER_COUNT(table, void *) ? BUFFER_ITEMS(table, void *)[name->index]
                                                     : NULL;
}

/* The place of that row. This and the next three return NULL if there is no memory. */
void **evlog_row_slot(struct buffer *table, const struct evlog_name *name);

/* Adds a zeroed row to a table that is indexed by name. The row's first member is its name. */
void *evlog_row_add(struct buffer *table, const struct evlog_name *name, size_t size);

static inline void *row_of(struct buffer *table, const struct evlog_name *name, size_t size)
{
    void *row = row_find(table, name);

    return row ? row : evlog_row_add(table, name, size);
}

/* Appends a zeroed row. */
void *evlog_row_append(struct buffer *table, size_t size);

/* Sorts an array of pointers to rows. */
void evlog_rows_sort(void *rows, size_t count, row_order *order);

/* A NULL `order` keeps the order. Leaves the table empty. */
void *evlog_rows_take(struct buffer *table, row_order *order, size_t *count);

void evlog_rows_free(void *rows, size_t count);

/* Alphabetical, with NULL last. */
int evlog_name_order(const struct evlog_name *first, const struct evlog_name *second);

/* A row_order of threads, by their starts. */
int evlog_thread_order(const void *first, const void *second);

/* Adds the figures that leave out the phases inside. */
void evlog_phase_add_self(struct evlog_phase_summary *into, const struct evlog_phase_summary *from);

/* Hands out an amount in proportion to weights, so that the parts come to exactly the amount. */
struct divider {
    int64_t amount;
    int64_t weight;
};

static inline int64_t divider_take(struct divider *left, int64_t weight)
{
    int64_t part = left->amount;

    if (weight < left->weight && left->amount == left->weight)
        part = weight;
    else if (weight < left->weight)
        part = (int64_t)((uint128)left->amount * (uint64_t)weight / (uint64_t)left->weight);
    left->amount -= part;
    left->weight -= weight;
    return part;
}

/* A time split by phase. Starts zeroed. */
struct shares {
    struct map by_phase;
    struct evlog_share *recent;
};

/* These three return false if there is no memory. */
bool evlog_shares_add(struct shares *shares, const struct evlog_share *part);
bool evlog_shares_merge(struct shares *into, const struct shares *from);
bool evlog_shares_take(struct shares *shares, evlog_share_rows *rows);

#endif
