/* One row an event, with the keys of jsonl as columns. Rare details go in `fields`, as JSON. */
#include "dump/dump.h"

static const char *const detail_columns[] = {
    "duration_ns", "value", "id", "count", "text", "payload", "clipped", "unmatched",
};

#define DETAIL_COLUMNS (sizeof detail_columns / sizeof *detail_columns)

static void write_header(struct dump *dump)
{
    struct buffer *row = &dump->output.buffer;

    append_text(row, dump->with_date ? "time_ns,date," : "time_ns,");
    append_text(row, "pid,tid,thread,kind,name,depth,");
    for (size_t i = 0; i < DETAIL_COLUMNS; i++)
        evlog_buffer_printf(row, "%s,", detail_columns[i]);
    append_text(row, "fields\n");
}

static void write_text_cell(struct buffer *row, const void *text, size_t size)
{
    size_t start = row->size;

    append_escaped(row, ESCAPE_TERMINAL, text, size);
    make_csv_cell(row, start);
    append_char(row, ',');
}

static void label_thread(struct dump *dump, struct buffer *text, const struct evlog_thread *thread)
{
    (void)dump;
    evlog_buffer_printf(text, "%u,%u,", thread->process->pid, thread->tid);
    write_text_cell(text, thread->name, strlen(thread->name));
}

static void label_name(struct buffer *text, const struct evlog_name *name)
{
    write_text_cell(text, name->text, name->length);
}

static void write_detail_cell(struct buffer *row, const struct detail *detail)
{
    if (!detail || detail->unknown) {
        append_char(row, ',');
    } else if (detail->type == EVLOG_FIELD_CHARS) {
        write_text_cell(row, detail->value.bytes, detail->value.size);
    } else {
        append_detail(row, detail, ESCAPE_TERMINAL);
        append_char(row, ',');
    }
}

/* Writes the details that have a column. Returns how many have none, and moves those first. */
static size_t write_detail_cells(struct buffer *row, struct detail *details, size_t count)
{
    struct detail rest[MAX_DETAILS];
    const struct detail *cells[DETAIL_COLUMNS] = {0};
    size_t rest_count = 0;

    for (size_t i = 0; i < count; i++) {
        size_t column = 0;

        while (column < DETAIL_COLUMNS && strcmp(details[i].key, detail_columns[column]) != 0)
            column++;
        if (column < DETAIL_COLUMNS)
            cells[column] = &details[i];
        else
            rest[rest_count++] = details[i];
    }
    for (size_t column = 0; column < DETAIL_COLUMNS; column++)
        write_detail_cell(row, cells[column]);
    memcpy(details, rest, rest_count * sizeof *rest);
    return rest_count;
}

static void write_fields_cell(struct buffer *row, const struct evlog_event *event,
                              const struct detail *details, size_t count)
{
    struct json json = {.buffer = row};
    size_t start = row->size;

    if (!count && !field_count(event))
        return;
    json_begin_object(&json, NULL);
    for (size_t i = 0; i < count; i++)
        json_detail(&json, details[i].key, &details[i]);
    json_fields(&json, event);
    json_end_object(&json);
    make_csv_cell(row, start);
}

static void write_event(struct dump *dump, const struct evlog_event *event,
                        const struct buffer *thread, const struct name_label *name)
{
    struct buffer *row = &dump->output.buffer;
    struct detail details[MAX_DETAILS];
    char *to = buffer_reserve(row, 3 * NUMBER_ROOM + CLOCK_ROOM + thread->size + name->size);

    if (!to)
        return;
    to = put_text(put_integer(to, event->time_ns), ",");
    if (dump->with_date)
        to = put_text(put_date(to, &dump->clock, event), ",");
    to = mempcpy(to, thread->data, thread->size);
    to = put_text(put_text(to, evlog_kind_name(event->kind)), ",");
    to = mempcpy(to, name->text, name->size);
    buffer_advance(row, put_text(put_small(to, event->depth), ","));

    size_t rest = write_detail_cells(row, details, event_details(event, details));
    write_fields_cell(row, event, details, rest);
    append_char(row, '\n');
}

const struct dump_format csv_format = {
    .write_header = write_header,
    .label_thread = label_thread,
    .label_name = label_name,
    .write_event = write_event,
};
