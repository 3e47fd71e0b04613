/* The formats in which a document is rendered, and what each of them implements. */
#ifndef EVLOG_REPORT_RENDER_H
#define EVLOG_REPORT_RENDER_H

#include "common/json.h"
#include "report/document.h"

/* Describes a report, by the calls of report/document.h. */
typedef void document_writer(struct document *document, const void *context);

/* `most_rows` limits each table. With 0, the text has its usual few and the others have all. */
void render_text(struct terminal *terminal, size_t most_rows, document_writer *write,
                 const void *context);

/* One object. `output`, unless it is NULL, holds the JSON's buffer and is drained on the way. */
void render_json(struct json *json, const char *key, struct output *output, size_t most_rows,
                 document_writer *write, const void *context);

/* A list of tables whose cells are ready to show. The page's types.js has their shape. */
void render_page_tables(struct json *json, const char *key, size_t most_rows,
                        document_writer *write, const void *context);

/* Those that begin something return false to leave it out, with all that is inside it. */
struct renderer {
    bool (*begin_table)(struct document *document, const struct table *table, size_t count);
    void (*begin_row)(struct document *document);
    void (*add_cell)(struct document *document, const struct column *column,
                     const struct cell *cell);
    void (*end_table)(struct document *document);
    bool (*begin_group)(struct document *document, const char *key);

    /* These may be NULL. */
    void (*end_group)(struct document *document);
    void (*add_link)(struct document *document, const struct link *link);
    void (*add_rest)(struct document *document, size_t count);
};

bool cell_is_unknown(const struct cell *cell);

#endif
