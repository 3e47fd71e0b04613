/* One aligned line an event: time, thread, kind, then the name under its phases, and the rest. */
#include "dump/dump.h"

#define KIND_WIDTH 14

/* Deeper events show their depth as a number. */
#define MAX_INDENT 16

/* For all that a line holds apart from labels, payloads and details. */
#define LINE_ROOM 256

struct kind_label {
    char text[16]; /* padded with spaces to KIND_WIDTH */
};

static void label_thread(struct dump *dump, struct buffer *text, const struct evlog_thread *thread)
{
    if (dump->with_pid)
        evlog_buffer_printf(text, " %7u", thread->process->pid);
    evlog_buffer_printf(text, " %7u ", thread->tid);

    size_t start = text->size;
    const char *name = *thread->name ? thread->name : "-";
    append_escaped(text, ESCAPE_TERMINAL, name, strlen(name));
    if (text->failed)
        return;

    size_t width = text_width(text->data + start, text->size - start);
    if (width > dump->name_width)
        dump->name_width = width;
    evlog_buffer_printf(text, "%*s ", (int)(dump->name_width - width), "");
}

static void label_name(struct buffer *text, const struct evlog_name *name)
{
    append_escaped(text, ESCAPE_TERMINAL, name->text, name->length);
}

/* Copies whole pieces, which is faster than a call that copies exactly. */
static inline char *put_label(char *to, const char *text, size_t size)
{
    size_t i = 0;

    do
        memcpy(to + i, text + i, LABEL_PIECE);
    while ((i += LABEL_PIECE) < size);
    return to + size;
}

static char *put_padded(char *to, const char *text, size_t width)
{
    memset(to, ' ', width);
    put_text(to, text);
    return to + width;
}

static inline char *put_kind(char *to, const struct evlog_event *event)
{
    static struct kind_label labels[EVLOG_LOST + 1];
    struct kind_label *label = &labels[event->kind];

    if (!is_shown(event))
        return put_padded(to, event->kind == EVLOG_BEGIN ? "resumed" : "unclosed", KIND_WIDTH);
    if (!label->text[0])
        put_padded(label->text, evlog_kind_name(event->kind), KIND_WIDTH);
    memcpy(to, label, sizeof *label);
    return to + KIND_WIDTH;
}

static inline char *put_indent(char *to, unsigned depth)
{
    memset(to, ' ', 2 * MAX_INDENT);
    if (depth <= MAX_INDENT)
        return to + 2 * depth;
    return put_text(put_small(put_text(to + 2 * MAX_INDENT, "["), depth), "] ");
}

static char *put_when(char *to, struct dump *dump, const struct evlog_event *event)
{
    if (!dump->with_date)
        return put_time(to, &dump->clock, event->time_ns);

    char *end = put_date(to, &dump->clock, event);
    return end > to ? end : put_padded(to, "-", DATE_SIZE);
}

static char *put_ending(char *to, const struct evlog_event *event)
{
    if (event->value != EVLOG_UNKNOWN)
        return put_duration(put_text(to, "  "), event->value);
    if (event->flags & EVLOG_UNMATCHED)
        return put_text(to, "  (unmatched)");
    if (event->flags & EVLOG_CUT_OFF)
        return put_text(to, "  (where the trace stops)");
    return is_shown(event) ? put_text(to, "  (duration unknown)") : to;
}

static char *put_error(char *to, int64_t number)
{
    if (!number)
        return to;
    to = put_integer(put_text(to, "  errno="), number);
    return put_text(put_text(put_text(to, " ("), strerror((int)number)), ")");
}

static char *put_loss(char *to, const struct evlog_event *event)
{
    if (event->value == EVLOG_UNKNOWN)
        return to;
    to = put_integer(put_text(to, "  "), event->value);
    return put_text(to, event->value == 1 ? " event" : " events");
}

static char *put_details(char *to, const struct evlog_event *event, bool after_name)
{
    struct detail details[MAX_DETAILS];
    size_t count = event_details(event, details);

    to = after_name ? put_text(to, " ") : to - 1;
    for (size_t i = 0; i < count; i++)
        if (details[i].type != EVLOG_FIELD_BOOL)
            to = put_pair(put_text(to, " "), &details[i]);
    return to;
}

static inline char *put_rest(char *to, const struct evlog_event *event)
{
    switch (event->kind) {
    case EVLOG_MESSAGE:
    case EVLOG_BEGIN:
        return event->size || field_count(event) ? put_payload(put_text(to, "  "), event) : to;
    case EVLOG_END:
        return put_ending(to, event);
    case EVLOG_COUNTER:
        return put_integer(put_text(to, "  "), event->value);
    case EVLOG_LOST:
        return put_loss(to, event);
    case EVLOG_CALL_END:
        return put_error(to, event->value);
    default:
        return put_details(to, event, event->name->length);
    }
}

/* The formatted text stands for the name, which is its format. */
static void write_text(struct buffer *line, const struct evlog_event *event)
{
    struct detail details[MAX_DETAILS];

    event_details(event, details);
    const struct evlog_value *text = &details[0].value;
    size_t size = text->size - (text->size && text->bytes[text->size - 1] == '\n');
    append_escaped(line, ESCAPE_TERMINAL, text->bytes, size);
    append_char(line, '\n');
}

static void write_event(struct dump *dump, const struct evlog_event *event,
                        const struct buffer *thread, const struct name_label *name)
{
    struct buffer *line = &dump->output.buffer;
    char *to = buffer_reserve(line, CLOCK_ROOM + LINE_ROOM + thread->size + name->size +
                                        payload_room(event));

    bool is_interrupted_again =
        event->kind == EVLOG_END && !is_shown(event) && !(event->flags & EVLOG_UNCLOSED);
    if (!to || is_interrupted_again)
        return;
    to = put_label(put_when(to, dump, event), thread->data, thread->size);
    to = put_indent(put_kind(to, event), event->depth);
    if (event->kind == EVLOG_TEXT) {
        buffer_advance(line, to);
        write_text(line, event);
        return;
    }
    to = put_rest(put_label(to, name->text, name->size), event);
    if (event->flags & EVLOG_CLIPPED)
        to = put_text(to, "  (clipped)");
    buffer_advance(line, put_text(to, "\n"));
}

const struct dump_format text_format = {
    .label_thread = label_thread,
    .label_name = label_name,
    .write_event = write_event,
    .shows_implied = true,
};
