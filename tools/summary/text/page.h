/* Lines of text that fit a terminal. */
#ifndef EVLOG_SUMMARY_PAGE_H
#define EVLOG_SUMMARY_PAGE_H

#include "common/escape.h"
#include "common/output.h"

enum style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_ALARM,
    STYLE_GOOD,
    STYLE_SERIES /* and the next five */
};

#define SERIES_STYLES 6

/* The rows of a table unless --top is given: of most, and of those of threads and phases. */
#define FEW_ROWS 8
#define MANY_ROWS 20

struct page {
    struct output *output;
    size_t width;
    bool colour;
    size_t top;    /* the most rows in a table; 0 leaves that to each table */
    bool has_more; /* a table has left rows out */
    bool is_blank; /* no line yet, or an empty one last */
};

/* What follows has this style, where there is colour. A line must end in STYLE_PLAIN. */
void page_style(struct page *page, enum style style);

void page_spaces(struct page *page, size_t count);
void page_end_line(struct page *page);

/* An empty line, unless there is one. */
void page_gap(struct page *page);

/*
 * Untrusted text, wrapped. `lead` starts the first line, and the others are indented as far.
 * Where `text` has runs of spaces, those are the first choice for a break.
 */
void page_paragraph(struct page *page, const char *lead, enum style style, const char *text);

/* The same for text that was built in a buffer, which it frees. */
void page_buffer(struct page *page, const char *lead, enum style style, struct buffer *text);

/* How many of a table's `count` rows to show. One row is not left out for a row that says so. */
static inline size_t page_rows_or(const struct page *page, size_t count, size_t usual)
{
    if (page->top)
        return count < page->top ? count : page->top;
    return count <= usual + 1 ? count : usual;
}

static inline size_t page_rows(const struct page *page, size_t count)
{
    return page_rows_or(page, count, FEW_ROWS);
}

#endif
