/* What the formats of evlog-dump share. The loops are inline, so that each format gets its own. */
#ifndef EVLOG_TOOLS_DUMP_H
#define EVLOG_TOOLS_DUMP_H

#include "common/details.h"
#include "common/output.h"
#include "dump/clock.h"
#include "dump/labels.h"

#include <errno.h>

#define ALWAYS_INLINE inline __attribute__((always_inline))

/* For all that a line holds apart from its labels, its payload and its text. */
#define LINE_ROOM 1024

struct dump {
    struct output output;
    bool with_date;
    struct clock_text clock;
    struct labels labels;
};

struct dump_format {
    struct label_format labels;
    void (*start)(struct dump *dump); /* may be NULL */
    void (*write_events)(struct dump *dump, const struct evlog_event *events, size_t count);
};

extern const struct dump_format text_format;
extern const struct dump_format jsonl_format;
extern const struct dump_format csv_format;

struct line {
    const struct evlog_event *event;
    const struct thread_label *thread;
    const struct name_label *name;
};

/* A payload may be there twice: escaped in its fields, and as hex. */
static inline size_t line_room(struct line line)
{
    size_t size = line.event->kind == EVLOG_TEXT ? EVLOG_MAX_TEXT : line.event->size;

    return LINE_ROOM + line.thread->text.size + line.name->room + ESCAPED_SIZE(size) + 2 * size;
}

static ALWAYS_INLINE void write_lines(struct dump *dump, const struct evlog_event *events,
                                      size_t count, bool (*has_line)(const struct evlog_event *),
                                      char *(*put_line)(char *, struct dump *, struct line))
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
                            name_label(&dump->labels, event->name)};
        char *to = line.thread && line.name ? buffer_reserve(buffer, line_room(line)) : NULL;
        if (!to) {
            output_fail(&dump->output, ENOMEM);
            return;
        }
        buffer_advance(buffer, put_line(to, dump, line));
        if (buffer->size >= OUTPUT_BATCH && !output_drain(&dump->output))
            return;
    }
}

/* Integers are the same in every format; `put_other` takes the rest. The event has fields. */
static ALWAYS_INLINE char *put_fields(char *to, struct line line,
                                      char *(*put_other)(char *, const struct detail *))
{
    const struct evlog_field *fields = line.event->name->fields;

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
