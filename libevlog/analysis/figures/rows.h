/*
 * How modules collect rows. A table in the making is a buffer of pointers to rows, which come from
 * evlog_keep(). Whatever finds no memory here notes that in the context and returns NULL.
 */
#ifndef EVLOG_ANALYSIS_FIGURES_ROWS_H
#define EVLOG_ANALYSIS_FIGURES_ROWS_H

#include "analysis/context.h"
#include "base/bytes.h"
#include "base/map.h"

/* The place of the next row after `place`. NULL gives the first and follows the last. */
static inline void *next_place(const struct buffer *table, void *place)
{
    void **rows = BUFFER_ITEMS(table, void *);

    for (size_t i = place ? (size_t)((void **)place - rows) + 1 : 0;
         i < BUFFER_COUNT(table, void *); i++)
        if (rows[i])
            return &rows[i];
    return NULL;
}

/* The head of a for statement over the rows of a table in the making, which must not grow. */
/* NOLINTBEGIN(bugprone-macro-parentheses): these arguments are a type and a new variable */
#define EACH_ROW(type, row, table)  \
    type *row, *row##_place = NULL; \
    (row##_place = next_place(table, row##_place)) && (row = *(void **)row##_place);
/* NOLINTEND(bugprone-macro-parentheses) */

/* The item of that index in an array, which grows by zeroed items to have it. */
static inline void *item_at(struct analysis_context *context, struct buffer *array, size_t index,
                            size_t size)
{
    if (UNLIKELY((index + 1) * size > array->size) &&
        !allocated(context, evlog_buffer_extend(array, (index + 1) * size - array->size)))
        return NULL;
    return array->data + index * size;
}

/* The row of a table that is indexed by name, or NULL. */
static inline void *row_find(const struct buffer *table, const struct evlog_name *name)
{
    return name->index < BUFFER_COUNT(table, void *) ? BUFFER_ITEMS(table, void *)[name->index]
                                                     : NULL;
}

void *evlog_row_add(struct analysis_context *context, struct buffer *table,
                    const struct evlog_name *name, size_t size);

/* The same, but a missing row is added. It is zeroed but for its first member, which is the name.
 */
static inline void *row_of(struct analysis_context *context, struct buffer *table,
                           const struct evlog_name *name, size_t size)
{
    void *row = row_find(table, name);

    return row ? row : evlog_row_add(context, table, name, size);
}

/* Appends a zeroed row. */
void *evlog_row_append(struct analysis_context *context, struct buffer *table, size_t size);

/* The row that a map has under a pair of keys. A missing one is appended to `table`, zeroed. */
void *evlog_row_by_keys(struct analysis_context *context, struct map *map, uint64_t first,
                        uint64_t second, struct buffer *table, size_t size);

/* The same by a text with no NUL in it. The row's first member points to a copy of the text. */
void *evlog_row_by_text(struct analysis_context *context, struct map *map, struct span text,
                        struct buffer *table, size_t size);

typedef void row_merger(struct analysis_context *context, void *into, void *from);

/* Merges each row of one table that is indexed by name into the row of that name in another. */
void evlog_rows_merge(struct analysis_context *context, struct buffer *into,
                      const struct buffer *from, size_t size, row_merger *merge);

typedef int row_order(const void *first, const void *second);

/* Moves a table into a member of the summary, and leaves it empty. A NULL order does not sort. */
#define TAKE_ROWS(context, rows, table, order) \
    ((rows).at = evlog_rows_take(context, table, order, &(rows).count))

void *evlog_rows_take(struct analysis_context *context, struct buffer *table, row_order *order,
                      size_t *count);

/* Alphabetical, with NULL last. */
int evlog_name_order(const struct evlog_name *first, const struct evlog_name *second);

/* A time split by phase. Starts zeroed. */
struct shares {
    struct map by_phase;
    struct buffer rows;
    struct evlog_share *recent;
};

void evlog_shares_add(struct analysis_context *context, struct shares *shares,
                      const struct evlog_share *part);
void evlog_shares_merge(struct analysis_context *context, struct shares *into,
                        const struct shares *from);

/* The largest comes first. Frees the rest of `shares`. */
evlog_share_rows evlog_shares_take(struct analysis_context *context, struct shares *shares);

/* The second key of what is told apart by name within a process. */
static inline uint64_t process_and_name(const struct evlog_process *process,
                                        const struct evlog_name *name)
{
    return (uint64_t)process->index << 32 | name->index;
}

#endif
