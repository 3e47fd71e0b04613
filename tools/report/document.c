#include "report/render.h"

#include <evlog/reader.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

size_t document_rows(const struct document *document, size_t count, size_t usual)
{
    if (document->most_rows)
        return count < document->most_rows ? count : document->most_rows;

    /* If just one row would be left out, show it: the row "(1 more)" would take the same room. */
    return document->format != DOCUMENT_TEXT || count <= usual + 1 ? count : usual;
}

size_t table_begin(struct document *document, const struct table *table, size_t count)
{
    if (!document->skipped_depth && document->renderer->begin_table(document, table, count))
        return document_rows(document, count, table->usual_rows ? table->usual_rows : FEW_ROWS);
    document->skipped_depth++;
    return 0;
}

void table_row(struct document *document)
{
    if (document->skipped_depth)
        return;
    document->style = STYLE_PLAIN;
    document->renderer->begin_row(document);
}

void table_link(struct document *document, const struct link *link)
{
    if (!document->skipped_depth && document->renderer->add_link)
        document->renderer->add_link(document, link);
}

bool table_rest(struct document *document, size_t count)
{
    if (!count || document->skipped_depth || !document->renderer->add_rest)
        return false;
    document->renderer->add_rest(document, count);
    return true;
}

void table_end(struct document *document)
{
    if (document->skipped_depth)
        document->skipped_depth--;
    else
        document->renderer->end_table(document);
}

void group_begin(struct document *document, const char *key)
{
    if (document->skipped_depth || !document->renderer->begin_group(document, key))
        document->skipped_depth++;
}

void group_end(struct document *document)
{
    if (document->skipped_depth)
        document->skipped_depth--;
    else if (document->renderer->end_group)
        document->renderer->end_group(document);
}

void cell_add(struct document *document, const struct column *column, struct cell cell)
{
    if (!document->skipped_depth)
        document->renderer->add_cell(document, column, &cell);
}

void cell_printf(struct document *document, const struct column *column, const char *format, ...)
{
    va_list arguments;
    char *text;

    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0) {
        document->output->failed = true;
    } else {
        cell_text(document, column, text);
        free(text);
    }
    va_end(arguments);
}

void cell_buffer(struct document *document, const struct column *column, struct buffer *text)
{
    append_char(text, '\0');
    document->output->failed |= text->failed;
    cell_text(document, column, text->failed ? "" : text->data);
    evlog_buffer_free(text);
}

bool cell_is_unknown(const struct cell *cell)
{
    switch (cell->type) {
    case CELL_TEXT:
    case CELL_NAME:
    case CELL_LITERAL:
        return !cell->text;
    case CELL_REAL:
    case CELL_SHARE:
        return isnan(cell->real);
    case CELL_HEX:
    case CELL_INTEGER:
        return false;
    default:
        return cell->number == EVLOG_UNKNOWN;
    }
}
