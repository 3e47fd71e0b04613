/* Collects one table at a time as cells of text, for the two formats that people read. */
#ifndef EVLOG_REPORT_GRID_H
#define EVLOG_REPORT_GRID_H

#include "report/render.h"

/* Further columns are left out. */
#define MAX_COLUMNS 32

/* A stretch of the grid's `text`. */
struct grid_text {
    size_t offset;
    size_t size;
};

struct grid_column {
    struct grid_text label;
    enum cell_type type; /* of its first cell */
    bool is_text;        /* it is aligned at the left, and may be shortened */
    bool has_content;
    unsigned spare;
    const char *colour;
};

struct grid_cell {
    struct grid_text text;
    enum style style;
    double figure; /* to sort by; NaN for text and for what is not known */
};

struct grid_row {
    struct grid_cell cells[MAX_COLUMNS];
    struct link link;
};

struct grid {
    struct document document;
    bool is_open;
    struct table table;
    size_t total_rows; /* with those that are left out */
    bool has_rest;     /* a row stands for those */
    struct grid_column columns[MAX_COLUMNS];
    size_t column_count;
    uint8_t order[MAX_COLUMNS]; /* the columns from left to right */
    size_t place;               /* in `order`, after the row's last cell */
    struct buffer rows;         /* struct grid_row */
    struct buffer text;
};

/* These four are members of a struct renderer. */
bool grid_begin_table(struct document *document, const struct table *table, size_t count);
void grid_begin_row(struct document *document);
void grid_add_cell(struct document *document, const struct column *column, const struct cell *cell);
bool grid_begin_group(struct document *document, const char *key);

/* The row that is being filled, or NULL. */
struct grid_row *grid_last_row(struct grid *grid);

/* Sets the row's cell in a column. */
void grid_set_text(struct grid *grid, size_t column, const char *text, double figure);

/* Leaves only the columns with content in `order`. Returns whether there is anything to show. */
bool grid_finish(struct grid *grid);

/* Makes the grid ready for the next table. */
void grid_clear(struct grid *grid);

#endif
