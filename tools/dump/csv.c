/* One row an event, with the keys of jsonl as columns. Rare details go in `fields`, as JSON. */
#include "dump/dump.h"

/* In the order in which event_details() gives them. */
static const char *const detail_columns[] = {
    "duration_ns", "value", "id", "count", "text", "payload", "clipped", "unmatched",
};

#define DETAIL_COLUMNS (sizeof detail_columns / sizeof *detail_columns)

/* Without quotes in its first rows, DuckDB would take the file to have no quoted cell at all. */
static void write_header(struct dump *dump)
{
    struct buffer *row = &dump->output.buffer;

    append_text(row, dump->with_date ? "\"time_ns\",date," : "\"time_ns\",");
    append_text(row, "pid,tid,thread,kind,name,depth,");
    for (size_t i = 0; i < DETAIL_COLUMNS; i++)
        evlog_buffer_printf(row, "%s,", detail_columns[i]);
    append_text(row, dump->with_source ? "fields,file,line" : "fields");
    append_text(row, dump->with_stacks ? ",stack\n" : "\n");
}

static char *put_text_cell(char *to, const void *text, size_t size)
{
    return make_csv_cell(to, put_escaped(to, ESCAPE_TERMINAL, text, size));
}

static void append_text_cell(struct buffer *row, const char *text)
{
    char *to = buffer_reserve(row, ESCAPED_SIZE(strlen(text)));

    if (to)
        buffer_advance(row, put_text(put_text_cell(to, text, strlen(text)), ","));
}

static void label_thread(struct buffer *text, const struct evlog_thread *thread,
                         struct labels *labels)
{
    (void)labels;
    evlog_buffer_printf(text, ",%u,%u,", thread->process->pid, thread->tid);
    append_text_cell(text, thread->name);
}

static void label_name(struct buffer *text, const struct evlog_name *name)
{
    append_char(text, ',');
    append_text_cell(text, name->text);
}

static void label_source(struct buffer *text, const struct evlog_name *name)
{
    append_char(text, ',');
    append_text_cell(text, name->file);
    if (*name->file)
        evlog_buffer_printf(text, "%u", name->line);
}

static char *put_key(char *to, const char *key, bool is_first)
{
    to = put_text(to, is_first ? "\"{\"\"" : ",\"\"");
    return put_text(double_quotes(to, put_escaped(to, ESCAPE_JSON, key, strlen(key))), "\"\":");
}

static char *put_field(char *to, const struct detail *field)
{
    return double_quotes(to, put_json_detail(to, field));
}

char *put_csv_cell(char *to, const struct detail *detail)
{
    if (detail->unknown)
        return to;
    if (detail->type == EVLOG_FIELD_CHARS)
        return put_text_cell(to, detail->value.bytes, detail->value.size);
    if (detail->type == EVLOG_FIELD_ARRAY)
        return make_csv_cell(to, put_json_detail(to, detail));
    /* Bare digits like 12 or 1e10 would be read as a number, and so would 0x12. */
    if (detail->type == EVLOG_FIELD_BYTES && detail->value.size)
        to = put_text(to, "\\x");
    return put_detail(to, detail, ESCAPE_TERMINAL);
}

char *put_csv_real(char *to, const struct detail *detail)
{
    char *end = put_csv_cell(to, detail);
    bool is_whole =
        end > to && (detail->type == EVLOG_FIELD_FLOAT || detail->type == EVLOG_FIELD_SIGNED ||
                     detail->type == EVLOG_FIELD_UNSIGNED);

    for (const char *at = to; at < end; at++)
        is_whole &= *at == '-' || (*at >= '0' && *at <= '9');
    return is_whole ? put_text(end, ".0") : end;
}

/* Reads the input a second time, as far as its first floating-point reading. */
static bool has_real_readings(struct dump *dump)
{
    const struct evlog_event *events;
    struct input survey;
    double reading;

    if (!dump->unsurveyed)
        return dump->has_real_readings;
    if (input_open_again(&survey, dump->unsurveyed, dump->command, EVLOG_READ_LOOSE_ORDER) == 0) {
        for (int count; !dump->has_real_readings && (count = input_next(&survey, &events)) > 0;)
            for (int i = 0; i < count; i++)
                dump->has_real_readings |=
                    events[i].kind == EVLOG_COUNTER && evlog_event_real(&events[i], &reading);
        input_close(&survey);
    }
    dump->unsurveyed = NULL;
    return dump->has_real_readings;
}

static size_t column_of(const char *key)
{
    size_t column = 0;

    while (column < DETAIL_COLUMNS &&
           (*key != *detail_columns[column] || strcmp(key, detail_columns[column]) != 0))
        column++;
    return column;
}

static char *put_commas(char *to, size_t count)
{
    memset(to, ',', DETAIL_COLUMNS);
    return to + count;
}

/* An event that has described fields has a column for each of its details. */
static char *put_details(char *to, struct dump *dump, const struct evlog_event *event)
{
    struct detail details[MAX_DETAILS];
    const struct detail *rest[MAX_DETAILS];
    size_t rest_count = 0;
    size_t at = 0;

    for (size_t i = 0, count = event_details(event, details); i < count; i++) {
        size_t column = column_of(details[i].key);

        if (column == DETAIL_COLUMNS) {
            rest[rest_count++] = &details[i];
        } else {
            to = put_commas(to, column - at);
            to = event->kind == EVLOG_COUNTER && has_real_readings(dump)
                     ? put_csv_real(to, &details[i])
                     : put_csv_cell(to, &details[i]);
            at = column;
        }
    }

    char *cell = to = put_commas(to, DETAIL_COLUMNS - at);
    for (size_t i = 0; i < rest_count; i++)
        to = put_json_member(put_text(to, i ? "," : "{"), rest[i]);
    return rest_count ? make_csv_cell(cell, put_text(to, "}")) : to;
}

static void write_stack(struct buffer *text, const struct dump *dump,
                        const struct evlog_event *event, const struct evlog_frame *stack)
{
    struct buffer names = {0};

    (void)event;
    if (!dump->with_stacks)
        return;
    append_stack(&names, stack, SIZE_MAX);
    text->failed |= names.failed;
    if (!names.failed)
        append_text_cell(text, names.data);
    text->size -= text->size > 0; /* the comma after the cell */
    evlog_buffer_free(&names);
}

static ALWAYS_INLINE char *put_line(char *to, struct dump *dump, struct line line)
{
    const struct evlog_event *event = line.event;

    to = put_integer(to, event->time_ns);
    if (dump->with_date)
        to = put_date(put_text(to, ","), &dump->clock, event);
    to = put_text(put_thread(to, line.thread), evlog_kind_name(event->kind));
    to = put_text(put_small(put_label(to, line.name->own), event->depth), ",");
    to = put_details(to, dump, event);
    if (has_fields(line))
        to = put_text(put_fields(to, line, put_key, put_field), "}\"");
    if (dump->with_source)
        to = put_label(to, line.name->source);
    if (dump->with_stacks)
        to = put_stack(put_text(to, ","), dump);
    return put_text(to, "\n");
}

static void write_events(struct dump *dump, const struct evlog_event *events, size_t count)
{
    write_lines(dump, events, count, is_shown, put_line, write_stack);
}

const struct dump_format csv_format = {
    .labels = {label_thread, label_name, label_source, put_key},
    .start = write_header,
    .write_events = write_events,
};
