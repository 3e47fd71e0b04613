/* Renders a document as JSON, in which a table is a list of objects. */
#include "report/render.h"

#define MAX_NESTING 16

enum table_state {
    BEFORE_ROWS,
    IN_ROW,
    IN_RECORD
};

struct json_document {
    struct document document;
    struct json *json;
    struct output *output;
    enum table_state open_tables[MAX_NESTING];
    size_t depth;
};

static bool begin_table(struct document *document, const struct table *table, size_t count)
{
    struct json_document *self = (struct json_document *)document;

    (void)count;
    if ((!table->key && !table->is_record) || self->depth == MAX_NESTING)
        return false;
    self->open_tables[self->depth++] = table->is_record ? IN_RECORD : BEFORE_ROWS;
    if (!table->is_record)
        json_begin_array(self->json, table->key);
    return true;
}

static void begin_row(struct document *document)
{
    struct json_document *self = (struct json_document *)document;
    enum table_state *state = &self->open_tables[self->depth - 1];

    if (*state == IN_RECORD)
        return;
    if (*state == IN_ROW)
        json_end_object(self->json);
    if (self->output)
        output_drain(self->output);
    json_begin_object(self->json, NULL);
    *state = IN_ROW;
}

static void end_table(struct document *document)
{
    struct json_document *self = (struct json_document *)document;
    enum table_state state = self->open_tables[--self->depth];

    if (state == IN_ROW)
        json_end_object(self->json);
    if (state != IN_RECORD)
        json_end_array(self->json);
}

static void add_cell(struct document *document, const struct column *column,
                     const struct cell *cell)
{
    struct json *json = ((struct json_document *)document)->json;

    if (!column->key)
        return;
    json_key(json, column->key);
    if (cell_is_unknown(cell))
        json_null(json, NULL);
    else if (cell->type == CELL_TEXT || cell->type == CELL_NAME)
        json_string(json, NULL, cell->text);
    else if (cell->type == CELL_LITERAL)
        json_raw(json, NULL, cell->text, strlen(cell->text));
    else if (cell->type == CELL_REAL || cell->type == CELL_SHARE)
        json_double(json, NULL, cell->real);
    else if (cell->type == CELL_FLAG)
        json_bool(json, NULL, cell->number);
    else if (cell->type == CELL_HEX)
        json_hex(json, NULL, (uint64_t)cell->number);
    else if (cell->type == CELL_COUNT)
        json_unsigned(json, NULL, (uint64_t)cell->number);
    else
        json_integer(json, NULL, cell->number);
}

static bool begin_group(struct document *document, const char *key)
{
    json_begin_object(((struct json_document *)document)->json, key);
    return true;
}

static void end_group(struct document *document)
{
    json_end_object(((struct json_document *)document)->json);
}

void render_json(struct json *json, const char *key, struct output *output, size_t most_rows,
                 document_writer *write, const void *context)
{
    static const struct renderer renderer = {
        .begin_table = begin_table,
        .begin_row = begin_row,
        .add_cell = add_cell,
        .end_table = end_table,
        .begin_group = begin_group,
        .end_group = end_group,
    };
    struct json_document self = {
        .document = {DOCUMENT_JSON, &renderer, json->buffer, .most_rows = most_rows},
        .json = json,
        .output = output,
    };

    json_begin_object(json, key);
    write(&self.document, context);
    json_end_object(json);
}
