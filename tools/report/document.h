/*
 * The one model of a report. A table is described once, row by row, and is rendered as text, as
 * JSON or for the page.
 *
 *     size_t shown = table_begin(document, &(struct table){.key = "jobs", .tab = "Jobs"}, count);
 *
 *     for (size_t i = 0; i < shown; i++) {
 *         table_row(document);
 *         cell_name(document, COLUMN("name", "JOB", "Job"), jobs[i].name);
 *         cell_duration(document, COLUMN("total_ns", "TIME", "Time", .spare = 1), jobs[i].ns);
 *     }
 *     table_end(document);
 *
 * A row may leave cells out. The text and the page leave out a table with no row, and a column in
 * which every cell is empty or unknown. A table or a group inside a row is only in the JSON. Text
 * may be untrusted. If memory runs out, the output's buffer fails.
 */
#ifndef EVLOG_REPORT_DOCUMENT_H
#define EVLOG_REPORT_DOCUMENT_H

#include "report/terminal.h"

#include <stdint.h>

/* A NULL key, title or heading leaves the column out of that format. */
struct column {
    const char *key;     /* in JSON */
    const char *title;   /* in text */
    const char *heading; /* on the page */
    unsigned spare;      /* on a narrow terminal, the column with the largest goes first */
    bool hides_zero;     /* in text, 0 is an empty cell */
    bool is_figure;      /* a cell of text is aligned as a number is */
    const char *colour;  /* on the page, "lock" or "call" for a swatch that is not the name's own */
};

#define COLUMN(...) (&(const struct column){.key = __VA_ARGS__})
#define JSON_ONLY(name) COLUMN(name, NULL, NULL)
#define TEXT_ONLY(...) COLUMN(NULL, __VA_ARGS__)
#define PAGE_ONLY(...) COLUMN(NULL, NULL, __VA_ARGS__)

/* How many rows the text has unless --top is given: of most tables, and of the main ones. */
#define FEW_ROWS 8
#define MANY_ROWS 20

struct table {
    const char *key;   /* of its list in JSON, or NULL to leave it out there */
    const char *tab;   /* on the page, or NULL; tables may share one */
    const char *note;  /* a sentence under it in the text and on the page, or NULL */
    size_t usual_rows; /* in text; 0 means FEW_ROWS */
    bool skips_text;
    bool is_minor;  /* its tab comes after the others */
    bool is_record; /* it has one row, whose cells are members of the enclosing object in JSON */

    /* Optional, for text: draws in the `width` columns after each row. The titles are row 0. */
    void (*draw)(void *context, size_t row, size_t width);
    void *context;
    size_t least_drawing_width;
};

/* Where a click on a row of the page leads. The page's links.js has the same order. */
enum link_kind {
    LINK_NONE,
    LINK_PHASE, /* the slowest instances of `name`, as for the next three */
    LINK_LOCK,  /* `number` is an address in `pid`, or 0 for any */
    LINK_CALL,
    LINK_TASK,
    LINK_EVENTS,     /* the list of events that have `name` */
    LINK_COUNTER,    /* the highest reading of `name` */
    LINK_MEMORY,     /* the peak, at `start_ns` */
    LINK_PATH,       /* the phase `name` on that thread, at the depth `number` and those times */
    LINK_THREAD,     /* that thread between those times */
    LINK_LOSS,       /* the same, and the gap there whose reason is `name` */
    LINK_UNFINISHED, /* the phases, lock waits, calls or tasks of `name` that never ended */
    LINK_STRETCH     /* those times, in `pid` unless it is 0 */
};

struct link {
    enum link_kind kind;
    const char *name;
    uint32_t pid;
    uint32_t tid;
    int64_t start_ns;
    int64_t end_ns;
    uint64_t number;
};

enum cell_type {
    CELL_TEXT,
    CELL_NAME,    /* of an event, which the page marks with its colour */
    CELL_LITERAL, /* text that is JSON already, such as a number of any size */
    CELL_FLAG,
    CELL_HEX,
    CELL_ID,
    CELL_COUNT,
    CELL_INTEGER,
    CELL_REAL,
    CELL_SHARE,
    CELL_DURATION,
    CELL_TIME,
    CELL_BYTES
};

/* What is not known is a NULL text, a NaN, or EVLOG_UNKNOWN in a signed number. */
struct cell {
    enum cell_type type;
    const char *text;
    int64_t number;
    double real;
};

enum document_format {
    DOCUMENT_TEXT,
    DOCUMENT_JSON,
    DOCUMENT_PAGE
};

/* A renderer embeds this as its first member. See report/render.h. */
struct document {
    enum document_format format;
    const struct renderer *renderer;
    struct buffer *output;
    struct terminal *terminal; /* of text, for what is not a table; otherwise NULL */
    size_t most_rows;          /* of a table; 0 leaves that to the format */
    enum style style;          /* in text, of the row's further cells */
    unsigned skipped_depth;    /* the open tables and groups that this format leaves out */
};

/* How many of `count` rows to show, if the text usually has `usual`. */
size_t document_rows(const struct document *document, size_t count, size_t usual);

/* Starts a table of `count` rows, and returns how many of them to give. */
size_t table_begin(struct document *document, const struct table *table, size_t count);
void table_row(struct document *document);
void table_link(struct document *document, const struct link *link);

/*
 * In text, starts the row that stands for `count` that are left out, if there are any, and returns
 * true; cells may follow. Without this call, table_end() adds that row where it is due.
 */
bool table_rest(struct document *document, size_t count);
void table_end(struct document *document);

/* In JSON, what comes between these two is an object of its own. */
void group_begin(struct document *document, const char *key);
void group_end(struct document *document);

void cell_add(struct document *document, const struct column *column, struct cell cell);
void cell_printf(struct document *document, const struct column *column, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Adds text that was built in a buffer, and frees that. */
void cell_buffer(struct document *document, const struct column *column, struct buffer *text);

#define CELL_FUNCTION(function, cell_type, value_type, member)                           \
    static inline void function(struct document *document, const struct column *column,  \
                                value_type value)                                        \
    {                                                                                    \
        cell_add(document, column, (struct cell){.type = (cell_type), .member = value}); \
    }

CELL_FUNCTION(cell_text, CELL_TEXT, const char *, text)
CELL_FUNCTION(cell_name, CELL_NAME, const char *, text)
CELL_FUNCTION(cell_literal, CELL_LITERAL, const char *, text)
CELL_FUNCTION(cell_flag, CELL_FLAG, bool, number)
CELL_FUNCTION(cell_hex, CELL_HEX, uint64_t, number)
CELL_FUNCTION(cell_id, CELL_ID, int64_t, number) /* such as a pid, whose digits are not grouped */
CELL_FUNCTION(cell_count, CELL_COUNT, int64_t, number)
CELL_FUNCTION(cell_integer, CELL_INTEGER, int64_t, number) /* always known */
CELL_FUNCTION(cell_real, CELL_REAL, double, real)
CELL_FUNCTION(cell_share, CELL_SHARE, double, real) /* 1 is the whole */
CELL_FUNCTION(cell_duration, CELL_DURATION, int64_t, number)
CELL_FUNCTION(cell_time, CELL_TIME, int64_t, number)
CELL_FUNCTION(cell_bytes, CELL_BYTES, int64_t, number)

#endif
