/*
 * A table that fits its page.
 *
 *     static const struct column columns[] = {{"NAME", true, 0}, {"COUNT", false, 0}, {0}};
 *     struct table table;
 *
 *     table_start(&table, page, columns);
 *     table_text(&table, name);
 *     table_count(&table, count);
 *     table_print(&table);
 *
 * Cells fill the rows from the left. A table with no row prints nothing, and a column with only
 * empty or unknown cells is left out. Where the page is narrow, text is shortened and spare columns
 * go.
 */
#ifndef EVLOG_SUMMARY_TABLE_H
#define EVLOG_SUMMARY_TABLE_H

#include "summary/text/page.h"

#include <stdint.h>

#define MAX_COLUMNS 16

/* A list of them ends with a zeroed one. */
struct column {
    const char *title;
    bool is_text;   /* at the left, and may be shortened; otherwise a figure, at the right */
    unsigned spare; /* the column with the largest goes first; 0 goes only as the last resort */
};

struct table {
    struct page *page;
    const struct column *columns;
    size_t column_count;
    struct buffer cells;
    struct buffer text;
    enum style style; /* of the cells that are added next; plain again at each new row */

    /* Optional: draws in the `width` columns that are left after a row. The titles are row 0. */
    void (*draw)(void *context, size_t row, size_t width);
    void *context;
    size_t least_drawing_width;
};

void table_start(struct table *table, struct page *page, const struct column *columns);

/* Each adds a cell. Text is untrusted. */
void table_text(struct table *table, const char *text);
void table_printf(struct table *table, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
void table_count(struct table *table, uint64_t count);
void table_nonzero(struct table *table, uint64_t count); /* empty for 0 */
void table_duration(struct table *table, int64_t ns);
void table_bytes(struct table *table, int64_t bytes);
void table_share(struct table *table, int64_t part, int64_t whole);

/* Adds text that was built in a buffer, and frees that. */
void table_buffer(struct table *table, struct buffer *text);

/* Fills the rest of a row that has been started with empty cells. */
void table_end_row(struct table *table);

/* Starts the row that stands for `count` that are not shown. Returns false if there are none. */
bool table_more(struct table *table, size_t count);

/* Prints the table after an empty line, and frees it. */
void table_print(struct table *table);

#endif
