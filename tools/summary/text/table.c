#include "summary/text/table.h"

#include "summary/words.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define GUTTER 2

/* Text is cut to the first width before a spare column goes, and to the second before any other. */
#define ROOMY_TEXT 24
#define TIGHT_TEXT 10

#define ELLIPSIS "…"

struct cell {
    size_t offset;
    size_t size;
    size_t width;
    enum style style;
};

void table_start(struct table *table, struct page *page, const struct column *columns)
{
    *table = (struct table){.page = page, .columns = columns};
    while (columns[table->column_count].title)
        table->column_count++;
    for (size_t i = 0; i < table->column_count; i++) {
        table->style = STYLE_BOLD;
        table_text(table, columns[i].title);
    }
}

static size_t cell_count(const struct table *table)
{
    return BUFFER_COUNT(&table->cells, struct cell);
}

void table_text(struct table *table, const char *text)
{
    struct cell cell = {.offset = table->text.size, .style = table->style};

    append_escaped(&table->text, ESCAPE_TERMINAL, text, strlen(text));
    cell.size = table->text.size - cell.offset;
    cell.width = cell.size ? text_width(table->text.data + cell.offset, cell.size) : 0;
    buffer_append(&table->cells, &cell, sizeof cell);
    if (cell_count(table) % table->column_count == 0)
        table->style = STYLE_PLAIN;
}

void table_printf(struct table *table, const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0) {
        table->text.failed = true;
    } else {
        table_text(table, text);
        free(text);
    }
    va_end(arguments);
}

void table_buffer(struct table *table, struct buffer *text)
{
    append_char(text, '\0');
    table->text.failed |= text->failed;
    table_text(table, text->failed ? "" : text->data);
    evlog_buffer_free(text);
}

void table_count(struct table *table, uint64_t count)
{
    table_text(table, human_count(count).text);
}

void table_nonzero(struct table *table, uint64_t count)
{
    table_text(table, count ? human_count(count).text : "");
}

void table_duration(struct table *table, int64_t ns)
{
    table_text(table, ns ? human_duration(ns).text : "0");
}

void table_bytes(struct table *table, int64_t bytes)
{
    table_text(table, bytes ? human_bytes(bytes).text : "0");
}

void table_share(struct table *table, int64_t part, int64_t whole)
{
    table_text(table, human_share(share_of(part, whole)).text);
}

void table_end_row(struct table *table)
{
    while (cell_count(table) % table->column_count && !table->cells.failed)
        table_text(table, "");
}

bool table_more(struct table *table, size_t count)
{
    if (count) {
        table->page->has_more = true;
        table->style = STYLE_DIM;
        table_printf(table, "(%s more)", human_count(count).text);
    }
    return count;
}

/* A width of 0 leaves the column out. */
static void measure(const struct table *table, size_t *widths)
{
    const struct cell *cells = BUFFER_ITEMS(&table->cells, struct cell);

    for (size_t column = 0; column < table->column_count; column++) {
        bool has_content = column == 0;

        for (size_t i = column; i < cell_count(table); i += table->column_count) {
            bool unknown = cells[i].size == 1 && table->text.data[cells[i].offset] == '-' &&
                           !table->columns[column].is_text;

            has_content |= i != column && cells[i].size && !unknown;
            if (cells[i].width > widths[column])
                widths[column] = cells[i].width;
        }
        if (!has_content)
            widths[column] = 0;
    }
}

static size_t capped(const struct table *table, const size_t *widths, size_t column, size_t cap)
{
    return table->columns[column].is_text && widths[column] > cap ? cap : widths[column];
}

/* With no text wider than `cap`. */
static size_t total_width(const struct table *table, const size_t *widths, size_t cap)
{
    size_t total = capped(table, widths, 0, cap);

    for (size_t column = 1; column < table->column_count; column++)
        if (widths[column])
            total += GUTTER + capped(table, widths, column, cap);
    return total;
}

/* Returns false if no column is that spare. */
static bool drop_column(const struct table *table, size_t *widths, unsigned least_spare)
{
    size_t choice = 0;

    for (size_t column = 1; column < table->column_count; column++) {
        if (widths[column] && table->columns[column].spare >= least_spare) {
            least_spare = table->columns[column].spare;
            choice = column;
        }
    }
    if (choice)
        widths[choice] = 0;
    return choice;
}

static void fit(const struct table *table, size_t *widths, size_t room)
{
    size_t cap = room;

    while (total_width(table, widths, ROOMY_TEXT) > room && drop_column(table, widths, 1))
        continue;
    while (total_width(table, widths, TIGHT_TEXT) > room && drop_column(table, widths, 0))
        continue;
    while (total_width(table, widths, cap) > room)
        cap--;
    for (size_t column = 0; column < table->column_count; column++)
        widths[column] = capped(table, widths, column, cap);
}

/* Cuts the middle out, since similar names often differ at their ends. Returns the width. */
static size_t append_shortened(struct buffer *buffer, const char *text, const struct cell *cell,
                               size_t width)
{
    size_t tail = cell->size;
    size_t tail_width = 0;

    for (size_t want = width / 3; want && (!tail_width || tail_width > width / 3); want--) {
        tail = text_fit(text, cell->size, cell->width - want);
        tail_width = text_width(text + tail, cell->size - tail);
    }

    size_t head = text_fit(text, tail, width - 1 - tail_width);

    buffer_append(buffer, text, head);
    append_text(buffer, ELLIPSIS);
    buffer_append(buffer, text + tail, cell->size - tail);
    return text_width(text, head) + 1 + tail_width;
}

static void print_cell(const struct table *table, const struct cell *cell, bool is_text,
                       size_t width)
{
    struct page *page = table->page;
    const char *text = table->text.data + cell->offset;
    bool styled = cell->style != STYLE_PLAIN && cell->size;
    size_t used = cell->width;

    if (!is_text)
        page_spaces(page, width - used);
    if (styled)
        page_style(page, cell->style);
    if (used > width)
        used = append_shortened(&page->output->buffer, text, cell, width);
    else
        buffer_append(&page->output->buffer, text, cell->size);
    if (styled)
        page_style(page, STYLE_PLAIN);
    if (is_text)
        page_spaces(page, width - used);
}

static void print_rows(const struct table *table)
{
    const struct cell *cell = BUFFER_ITEMS(&table->cells, struct cell);
    struct page *page = table->page;
    size_t widths[MAX_COLUMNS] = {0};

    measure(table, widths);
    fit(table, widths, page->width - (table->draw ? GUTTER + table->least_drawing_width : 0));
    page_gap(page);
    for (size_t row = 0; row < cell_count(table) / table->column_count; row++) {
        for (size_t column = 0; column < table->column_count; column++, cell++) {
            if (widths[column]) {
                page_spaces(page, column ? GUTTER : 0);
                print_cell(table, cell, table->columns[column].is_text, widths[column]);
            }
        }
        if (table->draw) {
            page_spaces(page, GUTTER);
            table->draw(table->context, row,
                        page->width - GUTTER - total_width(table, widths, SIZE_MAX));
        }
        page_end_line(page);
    }
}

void table_print(struct table *table)
{
    table_end_row(table);
    if (table->cells.failed || table->text.failed)
        table->page->output->buffer.failed = true;
    else if (cell_count(table) > table->column_count)
        print_rows(table);
    evlog_buffer_free(&table->cells);
    evlog_buffer_free(&table->text);
}
