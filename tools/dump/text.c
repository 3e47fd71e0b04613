/* One aligned line an event: time, thread, kind, then the name under its phases, and the rest. */
#include "base/level.h"
#include "dump/dump.h"

#include <inttypes.h>

#define KIND_WIDTH 14

/* Deeper events show their depth as a number. */
#define MAX_INDENT 16

#define FRAME_INDENT "\n        "

/* By kind, padded with spaces to KIND_WIDTH. */
static char kind_labels[KIND_COUNT][16];

static void label_thread(struct buffer *text, const struct evlog_thread *thread,
                         struct labels *labels)
{
    if (labels->with_pid)
        evlog_buffer_printf(text, " %7u", thread->process->pid);
    evlog_buffer_printf(text, " %7u ", thread->tid);

    size_t start = text->size;
    const char *name = *thread->name ? thread->name : "-";
    append_escaped(text, ESCAPE_TERMINAL, name, strlen(name));
    if (text->failed)
        return;

    size_t width = text_width(text->data + start, text->size - start);
    if (width > labels->name_width)
        labels->name_width = width;
    evlog_buffer_printf(text, "%*s ", (int)(labels->name_width - width), "");
}

static void label_name(struct buffer *text, const struct evlog_name *name)
{
    append_escaped(text, ESCAPE_TERMINAL, name->text, name->length);
}

static void label_source(struct buffer *text, const struct evlog_name *name)
{
    if (!*name->file)
        return;
    append_text(text, "  at ");
    append_escaped(text, ESCAPE_TERMINAL, name->file, strlen(name->file));
    evlog_buffer_printf(text, ":%" PRIu32, name->line);
}

static char *put_key(char *to, const char *key, bool is_first)
{
    to = put_text(to, is_first ? "  " : " ");
    return put_text(put_escaped(to, ESCAPE_TERMINAL, key, strlen(key)), "=");
}

static char *put_padded(char *to, const char *text, size_t width)
{
    memset(to, ' ', width);
    put_text(to, text);
    return to + width;
}

static void start(struct dump *dump)
{
    (void)dump;
    for (enum evlog_kind kind = 0; kind < KIND_COUNT; kind++)
        put_padded(kind_labels[kind], evlog_kind_name(kind), KIND_WIDTH);
}

static inline char *put_kind(char *to, const struct evlog_event *event)
{
    if (!is_shown(event))
        return put_padded(to,
                          event->kind == EVLOG_BEGIN     ? "resumed"
                          : event->flags & EVLOG_CROSSED ? "set-aside"
                                                         : "unclosed",
                          KIND_WIDTH);
    if (event->kind == EVLOG_TEXT && level_name(event->name->level))
        return put_padded(to, level_name(event->name->level), KIND_WIDTH);
    memcpy(to, kind_labels[event->kind], sizeof *kind_labels);
    return to + KIND_WIDTH;
}

static inline char *put_indent(char *to, unsigned depth)
{
    memset(to, ' ', 2 * MAX_INDENT);
    if (depth <= MAX_INDENT)
        return to + 2 * depth;
    return put_text(put_small(put_text(to + 2 * MAX_INDENT, "["), depth), "] ");
}

static inline char *put_when(char *to, struct dump *dump, const struct evlog_event *event)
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

static char *put_reading(char *to, const struct evlog_event *counter)
{
    double real;

    return evlog_event_real(counter, &real) ? put_double(to, real)
                                            : put_integer(to, counter->value);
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

/* The fields of an end's begin are on the begin's line. */
static inline char *put_own_fields(char *to, const struct evlog_event *end)
{
    struct detail field;

    for (size_t i = 0, count = field_count(end); i < count; i++) {
        field_detail(end, i, &field);
        to = put_quoted_detail(put_key(to, field.key, i == 0), &field);
    }
    return to;
}

static ALWAYS_INLINE char *put_rest(char *to, struct line line)
{
    const struct evlog_event *event = line.event;

    switch (event->kind) {
    case EVLOG_MESSAGE:
    case EVLOG_BEGIN:
        if (has_fields(line))
            return put_fields(to, line, put_key, put_quoted_detail);
        return event->size ? put_bytes_or_text(put_text(to, "  "), event) : to;
    case EVLOG_END:
        return put_own_fields(put_ending(to, event), event);
    case EVLOG_COUNTER:
        return put_reading(put_text(to, "  "), event);
    case EVLOG_SAMPLE:
        return put_duration(to, event->value);
    case EVLOG_LOST:
        return put_loss(to, event);
    case EVLOG_CALL_BEGIN:
        return put_own_fields(put_details(to, event, event->name->length), event);
    case EVLOG_CALL_END:
        return put_own_fields(put_error(to, event->value), event);
    default:
        return put_details(to, event, event->name->length);
    }
}

/* The formatted text stands for the name, which is its format. */
static char *put_formatted(char *to, const struct evlog_event *event)
{
    size_t size = evlog_event_text(event, to);

    size -= size && to[size - 1] == '\n';
    if (is_plain_for_terminal(to, size))
        return to + size;
    return put_escaped(to, ESCAPE_TERMINAL, event_text(event).data, size);
}

static void append_name(struct buffer *text, const char *before, const char *name)
{
    append_text(text, before);
    append_escaped(text, ESCAPE_TERMINAL, name, strlen(name));
}

static void write_stack(struct buffer *text, const struct dump *dump,
                        const struct evlog_event *event, const struct evlog_frame *stack)
{
    if (!dump->with_stacks) {
        append_name(text, "  in ", event_frame(event, stack)->function);
        return;
    }
    for (const struct evlog_frame *frame = stack; frame; frame = frame->caller) {
        append_name(text, FRAME_INDENT, frame->function);
        append_name(text, "  ", frame->line ? frame->file : frame->module->name);

        char *to = frame->line ? buffer_reserve(text, NUMBER_ROOM) : NULL;
        if (to)
            buffer_advance(text, put_unsigned(put_text(to, ":"), frame->line));
    }
    if (stack->is_cut)
        append_name(text, FRAME_INDENT, CALLERS_UNKNOWN);
}

/* A phase that several gaps interrupt is called unclosed at the first. */
static inline bool has_line(const struct evlog_event *event)
{
    return is_shown(event) || (event->kind == EVLOG_BEGIN && !(event->flags & EVLOG_CROSSED)) ||
           (event->kind == EVLOG_END && event->flags & (EVLOG_UNCLOSED | EVLOG_CROSSED));
}

static ALWAYS_INLINE char *put_line(char *to, struct dump *dump, struct line line)
{
    const struct evlog_event *event = line.event;

    to = put_thread(put_when(to, dump, event), line.thread);
    to = put_indent(put_kind(to, event), event->depth);
    if (event->kind == EVLOG_TEXT)
        to = put_formatted(to, event);
    else
        to = put_rest(put_label(to, line.name->own), line);
    if (event->flags & EVLOG_CLIPPED)
        to = put_text(to, "  (clipped)");
    if (dump->with_source)
        to = put_label(to, line.name->source);
    return put_text(put_stack(to, dump), "\n");
}

static void write_events(struct dump *dump, const struct evlog_event *events, size_t count)
{
    write_lines(dump, events, count, has_line, put_line, write_stack);
}

const struct dump_format text_format = {
    .labels = {label_thread, label_name, label_source, put_key},
    .start = start,
    .write_events = write_events,
};
