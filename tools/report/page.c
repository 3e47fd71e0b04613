/* Renders a document's tables for the page, which shows them without knowing what they hold. */
#include "report/grid.h"

#include <math.h>

struct page_document {
    struct grid grid;
    struct json *json;
};

static void write_text(struct json *json, const char *key, const struct grid *grid,
                       struct grid_text text)
{
    json_text(json, key, grid->text.data + text.offset, text.size);
}

static void write_column(struct json *json, const struct grid *grid,
                         const struct grid_column *column)
{
    json_begin_object(json, NULL);
    write_text(json, "heading", grid, column->label);
    json_string(json, "kind",
                column->type == CELL_NAME    ? "name"
                : column->type == CELL_SHARE ? "share"
                : column->is_text            ? "text"
                                             : "figure");
    json_string(json, "colour", column->colour);
    json_end_object(json);
}

static void write_link(struct json *json, const struct link *link)
{
    json_begin_object(json, "link");
    json_unsigned(json, "kind", link->kind);
    json_string(json, "name", link->name ? link->name : "");
    json_unsigned(json, "pid", link->pid);
    json_unsigned(json, "tid", link->tid);
    json_integer(json, "start", link->start_ns);
    json_integer(json, "end", link->end_ns);
    json_hex(json, "number", link->number);
    json_end_object(json);
}

static void write_row(struct json *json, const struct grid *grid, const struct grid_row *row)
{
    json_begin_object(json, NULL);
    json_begin_array(json, "cells");
    for (size_t i = 0; i < grid->column_count; i++)
        write_text(json, NULL, grid, row->cells[grid->order[i]].text);
    json_end_array(json);
    json_begin_array(json, "figures");
    for (size_t i = 0; i < grid->column_count; i++) {
        double figure = row->cells[grid->order[i]].figure;

        if (isfinite(figure))
            json_double(json, NULL, figure);
        else
            json_null(json, NULL);
    }
    json_end_array(json);
    if (row->link.kind)
        write_link(json, &row->link);
    json_end_object(json);
}

static void end_table(struct document *document)
{
    struct grid *grid = (struct grid *)document;
    struct json *json = ((struct page_document *)document)->json;

    if (grid_finish(grid)) {
        json_begin_object(json, NULL);
        json_string(json, "tab", grid->table.tab);
        json_string(json, "note", grid->table.note);
        json_bool(json, "is_minor", grid->table.is_minor);
        json_bool(json, "is_record", grid->table.is_record);
        json_unsigned(json, "total", grid->total_rows);
        json_begin_array(json, "columns");
        for (size_t i = 0; i < grid->column_count; i++)
            write_column(json, grid, &grid->columns[grid->order[i]]);
        json_end_array(json);
        json_begin_array(json, "rows");
        for (size_t i = 0; i < BUFFER_COUNT(&grid->rows, struct grid_row); i++)
            write_row(json, grid, &BUFFER_ITEMS(&grid->rows, struct grid_row)[i]);
        json_end_array(json);
        json_end_object(json);
    }
    grid_clear(grid);
}

static void add_link(struct document *document, const struct link *link)
{
    struct grid_row *row = grid_last_row((struct grid *)document);

    if (row)
        row->link = *link;
}

void render_page_tables(struct json *json, const char *key, size_t most_rows,
                        document_writer *write, const void *context)
{
    static const struct renderer renderer = {
        .begin_table = grid_begin_table,
        .begin_row = grid_begin_row,
        .add_cell = grid_add_cell,
        .end_table = end_table,
        .begin_group = grid_begin_group,
        .add_link = add_link,
    };
    struct page_document self = {
        .grid.document = {DOCUMENT_PAGE, &renderer, json->buffer, .most_rows = most_rows},
        .json = json,
    };

    json_begin_array(json, key);
    write(&self.grid.document, context);
    json_end_array(json);
}
