/* What the formats of evlog-dump share. The loops are inline, so that each format gets its own. */
#ifndef EVLOG_TOOLS_DUMP_H
#define EVLOG_TOOLS_DUMP_H

#include "common/details.h"
#include "common/input.h"
#include "common/output.h"
#include "common/stacks.h"
#include "dump/clock.h"
#include "dump/labels.h"

#include <errno.h>

#define ALWAYS_INLINE inline __attribute__((always_inline))

/* For all that a line holds apart from its labels, its payload and its text. */
#define LINE_ROOM 1024

struct dump {
    struct output output;
    bool with_date;
    bool with_source;
    bool with_stacks;
    struct buffer stack; /* the text of the line's stack, as the format spells it */
    struct clock_text clock;
    struct labels labels;
    struct detail fields[EVLOG_MAX_FIELDS];

    /* CSV looks ahead at the first counter. An input that is followed has no survey. */
    const struct command *command;
    const struct input *unsurveyed;
    bool has_real_readings;
};

struct dump_format {
    struct label_format labels;
    void (*start)(struct dump *dump); /* may be NULL */
    void (*write_events)(struct dump *dump, const struct evlog_event *events, size_t count);
};

extern const struct dump_format text_format;
extern const struct dump_format jsonl_format;
extern const struct dump_format csv_format;

/* A value as one cell of CSV. detail_room() is enough for it. */
char *put_csv_cell(char *to, const struct detail *detail);

/* Appends what a format shows of an event's stack. */
typedef void stack_writer(struct buffer *text, const struct dump *dump,
                          const struct evlog_event *event, const struct evlog_frame *stack);

/* The frame that stands for the stack: where a sample was taken, or else the program's own. */
static inline const struct evlog_frame *event_frame(const struct evlog_event *event,
                                                    const struct evlog_frame *stack)
{
    return event->kind == EVLOG_SAMPLE ? stack : evlog_own_frame(stack);
}

/*
 * The same for a column that has fractions, where a whole number gets a decimal point. DuckDB
 * takes a column's type from its first rows, and would silently round the fractions after them.
 */
char *put_csv_real(char *to, const struct detail *detail);

struct line {
    const struct evlog_event *event;
    const struct thread_label *thread;
    const struct name_label *name;
    /* Fields that the name's labels do not cover, all decoded beforehand; otherwise none. */
    const struct detail *fields;
    size_t field_count;
};

/* Returns the room for the line. A payload may be there twice: in its fields, and as hex. */
static inline size_t prepare_line(struct dump *dump, struct line *line, stack_writer *write_stack)
{
    const struct evlog_event *event = line->event;
    size_t size = event->kind == EVLOG_TEXT ? EVLOG_MAX_TEXT : event->size;
    size_t room =
        LINE_ROOM + line->thread->text.size + line->name->room + ESCAPED_SIZE(size) + 2 * size;
    const struct evlog_frame *stack =
        kind_of(event->kind)->stack_at ? evlog_event_stack(event) : NULL;

    dump->stack.size = 0;
    if (stack) {
        write_stack(&dump->stack, dump, event, stack);
        dump->output.buffer.failed |= dump->stack.failed;
        room += dump->stack.size;
    }
    if (inherits_fields(event) || (!line->name->is_simple && field_count(event))) {
        line->fields = dump->fields;
        line->field_count = field_details(event, dump->fields);
        for (size_t i = 0; i < line->field_count; i++)
            room += detail_room(&line->fields[i]);
    }
    return room;
}

static ALWAYS_INLINE void write_lines(struct dump *dump, const struct evlog_event *events,
                                      size_t count, bool (*has_line)(const struct evlog_event *),
                                      char *(*put_line)(char *, struct dump *, struct line),
                                      stack_writer *write_stack)
{
    struct buffer *buffer = &dump->output.buffer;

    /* Threads change their names between batches. */
    dump->labels.epoch++;
    for (const struct evlog_event *event = events; event < events + count; event++) {
        if (!has_line(event)) {
            if (event->kind == EVLOG_THREAD_END)
                per_thread_remove(&dump->labels.threads, event->thread);
            continue;
        }

        struct line line = {event, thread_label(&dump->labels, event->thread),
                            name_label(&dump->labels, event->name), NULL, 0};
        char *to = line.thread && line.name
                       ? buffer_reserve(buffer, prepare_line(dump, &line, write_stack))
                       : NULL;
        if (!to) {
            output_fail(&dump->output, ENOMEM);
            return;
        }
        buffer_advance(buffer, put_line(to, dump, line));
        if (buffer->size >= OUTPUT_BATCH && !output_drain(&dump->output))
            return;
    }
}

static inline char *put_stack(char *to, const struct dump *dump)
{
    return dump->stack.size ? mempcpy(to, dump->stack.data, dump->stack.size) : to;
}

static inline bool has_fields(struct line line)
{
    return line.field_count || field_count(line.event);
}

/*
 * Integers are the same in every format; `put_other` takes the rest. `put_key` writes what comes
 * before a value. The line has fields.
 */
static ALWAYS_INLINE char *put_fields(char *to, struct line line,
                                      char *(*put_key)(char *, const char *, bool),
                                      char *(*put_other)(char *, const struct detail *))
{
    const struct evlog_field *fields = line.event->name->fields;

    for (size_t i = 0; i < line.field_count; i++)
        to = put_other(put_key(to, line.fields[i].key, i == 0), &line.fields[i]);
    if (line.field_count)
        return to;
    for (size_t i = 0, count = line.event->name->field_count; i < count; i++) {
        struct detail field;

        to = put_label(to, line.name->fields[i]);
        if (fields[i].type == EVLOG_FIELD_UNSIGNED) {
            evlog_event_field(line.event, i, &field.value);
            to = put_unsigned(to, field.value.unsigned_value);
        } else if (fields[i].type == EVLOG_FIELD_SIGNED) {
            evlog_event_field(line.event, i, &field.value);
            to = put_integer(to, field.value.signed_value);
        } else {
            field_detail(line.event, i, &field);
            to = put_other(to, &field);
        }
    }
    return to;
}

#endif
