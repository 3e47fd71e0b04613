#include "dump/columns.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

/* sqlite3 takes 2,000. */
#define MAX_COLUMNS 1000

/* A longer array, or one whose length varies, is one cell of JSON. */
#define MOST_SPREAD 64

/* A field's name, its indexes, and what sets it apart from another column's. */
#define TITLE_ROOM 400

struct column {
    char title[TITLE_ROOM];
    bool is_field;
    bool has_reals;

    /* Its cell in the row that is being made, as a part of the table's `cells`. */
    size_t start;
    size_t size;
};

struct table {
    struct dump *dump;
    bool is_survey; /* the columns are being found */
    bool has_too_many;
    struct buffer columns; /* of struct column */
    struct map by_title;   /* from a title's hash and whether it is a field's, to its index + 1 */
    struct map surveyed;   /* the sorts of event whose columns are known */
    struct buffer cells;
    uint16_t order[MAX_COLUMNS]; /* the columns' indexes as the header has them */
};

static const char *const fixed_titles[] = {"time_ns", "date", "pid",  "tid",
                                           "thread",  "kind", "name", "depth"};

static struct column *find_column(struct table *table, const char *title, bool is_field)
{
    uint64_t hash = hash_bytes(title, strlen(title));
    struct map_entry *entry = map_find(&table->by_title, hash, is_field);
    size_t count = BUFFER_COUNT(&table->columns, struct column);

    if (entry)
        return &BUFFER_ITEMS(&table->columns, struct column)[entry->number - 1];
    table->has_too_many |= count == MAX_COLUMNS;
    if (!table->is_survey || table->has_too_many)
        return NULL;

    struct column *column = BUFFER_PUSH(&table->columns, struct column);
    if (!column || !(entry = evlog_map_put(&table->by_title, hash, is_field))) {
        output_fail(&table->dump->output, ENOMEM);
        return NULL;
    }
    entry->number = count + 1;
    *column = (struct column){.is_field = is_field};
    snprintf(column->title, sizeof column->title, "%s", title);
    return column;
}

static void set_cell(struct table *table, const char *title, const struct detail *detail,
                     bool is_field)
{
    struct column *column = find_column(table, title, is_field);
    char *to =
        column && !table->is_survey ? buffer_reserve(&table->cells, detail_room(detail)) : NULL;

    if (column && table->is_survey)
        column->has_reals |= detail->type == EVLOG_FIELD_FLOAT;
    if (!to)
        return;
    column->start = table->cells.size;
    buffer_advance(&table->cells,
                   column->has_reals ? put_csv_real(to, detail) : put_csv_cell(to, detail));
    column->size = table->cells.size - column->start;
}

static bool is_spread(const struct detail *detail)
{
    const struct evlog_field *field = detail->value.field;

    return detail->type == EVLOG_FIELD_ARRAY && field->size &&
           field->size / field->element_size <= MOST_SPREAD;
}

/* An array gets a column for each element, like "pos[0]". */
static void set_field(struct table *table, const char *title, const struct detail *field)
{
    struct detail element;

    if (!is_spread(field))
        set_cell(table, title, field, true);
    for (size_t i = 0; is_spread(field) && element_detail(field, i, &element); i++) {
        char indexed[TITLE_ROOM];

        *put_text(put_unsigned(put_text(stpcpy(indexed, title), "["), i), "]") = '\0';
        set_field(table, indexed, &element);
    }
}

static void set_detail(struct table *table, struct detail detail)
{
    set_cell(table, detail.key, &detail, false);
}

static void set_cells(struct table *table, const struct evlog_event *event)
{
    const struct evlog_event *first =
        event->kind == EVLOG_END && event->opener ? event->opener : event;
    struct detail *fields = table->dump->fields, details[MAX_DETAILS];
    size_t field_count = field_details(event, fields);
    int64_t duration_ns = evlog_event_duration(event);
    const struct evlog_frame *stack = evlog_event_stack(event);

    if (duration_ns != EVLOG_UNKNOWN)
        set_detail(table, number_detail("duration_ns", EVLOG_FIELD_SIGNED, (uint64_t)duration_ns));
    for (size_t i = 0, count = event_details(event, details); i < count; i++)
        if (details[i].type != EVLOG_FIELD_BYTES)
            set_detail(table, details[i]);
    if ((first->kind == EVLOG_MESSAGE || first->kind == EVLOG_BEGIN) && first->size &&
        !evlog_event_has_fields(first))
        set_detail(table, (struct detail){"payload",
                                          EVLOG_FIELD_BYTES,
                                          {.bytes = first->payload, .size = first->size},
                                          false});
    if (event->flags & EVLOG_UNCLOSED)
        set_detail(table, flag_detail("unclosed"));
    if (first != event && first->flags & EVLOG_CLIPPED)
        set_detail(table, flag_detail("clipped"));
    if (table->dump->with_source && first->name->line) {
        set_detail(table, text_detail("file", first->name->file));
        set_detail(table, number_detail("line", EVLOG_FIELD_UNSIGNED, first->name->line));
    }
    if (stack)
        set_detail(table, text_detail("function", event_frame(event, stack)->function));
    for (size_t i = 0; i < field_count; i++)
        set_field(table, fields[i].key, &fields[i]);
}

/* What decides the cells of an event or of its opener, apart from its name. */
static uint64_t traits_of(const struct evlog_event *event)
{
    return (uint64_t)event->flags << 8 | (uint64_t)event->kind << 2 | (event->size > 0) << 1 |
           (field_count(event) > 0);
}

/* Whether the survey has had an event with the same cells as this one. If not, it has now. */
static bool is_surveyed(struct table *table, const struct evlog_event *event)
{
    const struct evlog_event *opener = event->opener ? event->opener : event;
    uint64_t names = hash_pair((uintptr_t)event->name, (uintptr_t)opener->name);
    uint64_t traits = traits_of(event) << 32 | traits_of(opener) << 3 |
                      (evlog_event_duration(event) != EVLOG_UNKNOWN) << 2 |
                      (evlog_event_stack(event) != NULL) << 1 |
                      (event->kind == EVLOG_COUNTER && evlog_event_real(event, &(double){0}));

    if (map_find(&table->surveyed, names, traits))
        return true;
    /* Without the memory, the next such event is only surveyed again. */
    evlog_map_put(&table->surveyed, names, traits);
    return false;
}

/* A phase has its row where it ends, or where it is first known to have no end. */
static bool has_row(const struct evlog_event *event)
{
    return event->kind != EVLOG_BEGIN && event->kind != EVLOG_LOST &&
           (is_shown(event) || (event->kind == EVLOG_END && event->flags & EVLOG_UNCLOSED));
}

static void append_cell(struct buffer *row, struct detail detail)
{
    char *to = buffer_reserve(row, detail_room(&detail));

    if (to)
        buffer_advance(row, put_csv_cell(put_text(to, ","), &detail));
}

static char *put_fixed_cells(char *to, struct dump *dump, struct line line)
{
    const struct evlog_event *event = line.event;
    struct evlog_event start = *event;
    bool is_phase = event->kind == EVLOG_END && event->opener;

    if (is_phase)
        start.time_ns =
            event->value == EVLOG_UNKNOWN ? event->opener->time_ns : event->time_ns - event->value;
    to = put_integer(to, start.time_ns);
    if (dump->with_date)
        to = put_date(put_text(to, ","), &dump->clock, &start);
    to = put_text(put_thread(to, line.thread), is_phase ? "phase" : evlog_kind_name(event->kind));
    return put_unsigned(put_label(to, line.name->own), event->depth);
}

static void write_row(struct table *table, const struct evlog_event *event)
{
    struct dump *dump = table->dump;
    struct column *columns = BUFFER_ITEMS(&table->columns, struct column);
    const size_t count = BUFFER_COUNT(&table->columns, struct column);
    struct line line = {event, thread_label(&dump->labels, event->thread),
                        name_label(&dump->labels, event->name), NULL, 0};
    char *to =
        line.thread && line.name && !table->cells.failed
            ? buffer_reserve(&dump->output.buffer, LINE_ROOM + line.thread->text.size +
                                                       line.name->room + count + table->cells.size)
            : NULL;

    if (!to) {
        output_fail(&dump->output, ENOMEM);
        return;
    }
    to = put_fixed_cells(to, dump, line);
    for (size_t i = 0; i < count; i++) {
        struct column *column = &columns[table->order[i]];

        *to++ = ',';
        if (column->size)
            to = mempcpy(to, table->cells.data + column->start, column->size);
        column->size = 0;
    }
    buffer_advance(&dump->output.buffer, put_text(to, "\n"));
    table->cells.size = 0;
    if (dump->output.buffer.size >= OUTPUT_BATCH)
        output_drain(&dump->output);
}

/* SQL takes no account of case. */
static bool is_taken(const struct table *table, const struct column *field)
{
    const struct column *columns = BUFFER_ITEMS(&table->columns, struct column);

    for (size_t i = 0; i < sizeof fixed_titles / sizeof *fixed_titles; i++)
        if (strcasecmp(fixed_titles[i], field->title) == 0 && (i != 1 || table->dump->with_date))
            return true;
    for (size_t i = 0; i < BUFFER_COUNT(&table->columns, struct column); i++)
        if ((!columns[i].is_field || &columns[i] < field) &&
            strcasecmp(columns[i].title, field->title) == 0)
            return true;
    return false;
}

/* The columns of fields come after the others. */
static void write_header(struct table *table)
{
    uint16_t *order = table->order;
    struct column *columns = BUFFER_ITEMS(&table->columns, struct column);
    struct buffer *row = &table->dump->output.buffer;

    /* The quotes tell DuckDB that later cells may have some. */
    evlog_buffer_printf(row, "\"%s\"", fixed_titles[0]);
    for (size_t i = table->dump->with_date ? 1 : 2; i < sizeof fixed_titles / sizeof *fixed_titles;
         i++)
        append_cell(row, text_detail("", fixed_titles[i]));
    for (int is_field = 0; is_field < 2; is_field++)
        for (size_t i = 0; i < BUFFER_COUNT(&table->columns, struct column); i++) {
            const struct column plain = columns[i];

            if (plain.is_field != is_field)
                continue;
            for (unsigned number = 1; is_field && is_taken(table, &columns[i]); number++)
                snprintf(columns[i].title, TITLE_ROOM, "fields%.0u.%.350s", number > 1 ? number : 0,
                         plain.title);
            append_cell(row, text_detail("", columns[i].title));
            *order++ = (uint16_t)i;
        }
    append_char(row, '\n');
}

static void read_all(struct table *table, struct input *input)
{
    const struct evlog_event *events;

    for (int count; !table->dump->output.error && !table->has_too_many &&
                    (count = input_next(input, &events)) > 0;) {
        /* Threads change their names between batches. */
        table->dump->labels.epoch++;
        for (const struct evlog_event *event = events; event < events + count; event++) {
            if (event->kind == EVLOG_THREAD_END && !table->is_survey)
                per_thread_remove(&table->dump->labels.threads, event->thread);
            if (!has_row(event) || (table->is_survey && is_surveyed(table, event)))
                continue;
            set_cells(table, event);
            if (!table->is_survey)
                write_row(table, event);
        }
    }
}

enum status dump_columns(struct dump *dump, struct input *input, const struct command *command)
{
    struct table table = {.dump = dump, .is_survey = true};
    struct input survey;
    enum status status = input_open_again(&survey, input, command, 0);

    if (status)
        return status;
    read_all(&table, &survey);
    input_close(&survey);
    if (table.has_too_many)
        status = report_failure("the events have over %d different fields; choose some with --name",
                                MAX_COLUMNS);
    else if (survey.failed)
        status = STATUS_FAILED;
    if (!status) {
        table.is_survey = false;
        clock_text_init(&dump->clock, 0);
        labels_init(&dump->labels, &csv_format.labels, true);
        write_header(&table);
        read_all(&table, input);
        labels_free(&dump->labels);
        output_flush(&dump->output);
    }
    evlog_buffer_free(&table.columns);
    evlog_buffer_free(&table.cells);
    evlog_map_free(&table.by_title);
    evlog_map_free(&table.surveyed);
    return status;
}
