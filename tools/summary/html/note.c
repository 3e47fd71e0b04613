#include "summary/html/note.h"

#include "common/details.h"
#include "common/stacks.h"
#include "report/human.h"

#include <inttypes.h>

#define MAX_FRAMES 12

/* The page shows these by other means, or has no use for them. */
static bool is_shown_elsewhere(const char *key)
{
    static const char *const keys[] = {"duration_ns", "clipped", "wait", "errno", "count"};

    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        if (strcmp(key, keys[i]) == 0)
            return true;
    return false;
}

struct span note_value(const char *note, const char *key)
{
    size_t size = strlen(key);

    for (const char *line = note; *line && *line != '=';) {
        const char *end = strchrnul(line, '\n');

        if (strncmp(line, key, size) == 0 && line[size] == '=')
            return (struct span){(const uint8_t *)line + size + 1, (size_t)(end - line) - size - 1};
        line = end + (*end != '\0');
    }
    return (struct span){0};
}

/* Sets `*text` to the event's free text, if it has one. */
static void append_details(struct buffer *note, const struct evlog_event *event, struct span *text)
{
    struct detail details[MAX_SHOWN_DETAILS];
    size_t count = shown_details(event, details),
           fields = field_count(event) + (inherits_fields(event) ? field_count(event->opener) : 0);

    for (size_t i = 0; i < count; i++) {
        const struct detail *detail = &details[i];

        if (i >= fields && is_shown_elsewhere(detail->key))
            continue;
        if (i >= fields && strcmp(detail->key, "text") == 0) {
            *text = (struct span){detail->value.bytes, detail->value.size};
        } else if (note->failed || !note->size || !note_value(note->data, detail->key).data) {
            char *to = buffer_reserve(note, detail_room(detail));

            if (!to)
                return;
            buffer_advance(note, put_pair(to, detail));
            evlog_buffer_printf(note, "\n");
        }
    }
}

/* A lock wait has its stack at its start, a call at its end, and a hold at either. */
static void append_frames(struct buffer *note, const struct span_source *source)
{
    const struct evlog_frame *stack = source->opener ? evlog_event_stack(source->opener) : NULL;
    struct buffer names = {0};

    if (!stack && !(source->closer && (stack = evlog_event_stack(source->closer))))
        return;
    append_stack(&names, stack, MAX_FRAMES);
    append_text(note, "call stack=");
    append_escaped(note, ESCAPE_TERMINAL, names.data, names.size);
    append_char(note, '\n');
    note->failed |= names.failed;
    evlog_buffer_free(&names);
}

static void append_note(struct buffer *note, const struct span_source *source)
{
    const struct evlog_event *opener = source->opener, *closer = source->closer;
    struct span text = {0};

    if (closer && closer->kind == EVLOG_THREAD_END) {
        evlog_buffer_printf(note, "=%.100s (pid %" PRIu32 ", tid %" PRIu32 ")",
                            closer->thread->name, closer->thread->process->pid,
                            closer->thread->tid);
        return;
    }
    if (opener && kind_of(opener->kind)->group == GROUP_TASK)
        evlog_buffer_printf(note, "event=%s\n", evlog_kind_name(opener->kind) + strlen("task-"));
    if (opener && opener->kind == EVLOG_LOST && opener->value != EVLOG_UNKNOWN)
        evlog_buffer_printf(note, "lost=%s\n", human_count((uint64_t)opener->value).text);
    if (closer && closer->kind == EVLOG_CALL_END && closer->value)
        evlog_buffer_printf(note, "error=%s\n", human_errno((int)closer->value).text);
    if (closer && closer->size && closer->kind == EVLOG_END)
        append_details(note, closer, &text);
    if (opener && (opener->size || opener->kind != EVLOG_BEGIN) &&
        !(closer && closer->kind == EVLOG_CALL_END && inherits_fields(closer)))
        append_details(note, opener, &text);
    if (closer && closer->size && closer->kind != EVLOG_END)
        append_details(note, closer, &text);
    if (source->holder) {
        append_text(note, "holder=");
        append_escaped(note, ESCAPE_TERMINAL, source->holder, strlen(source->holder));
        evlog_buffer_printf(note, " (%" PRIu32 ")\n", source->holder_tid);
    }
    append_frames(note, source);
    if (!text.size) {
        note->size -= note->size > 0;
        return;
    }
    append_char(note, '=');
    for (const uint8_t *zero; (zero = memchr(text.data, 0, text.size));) {
        buffer_append(note, text.data, (size_t)(zero - text.data));
        append_text(note, "\\x00");
        text = (struct span){zero + 1, text.size - (size_t)(zero + 1 - text.data)};
    }
    buffer_append(note, text.data, text.size);
}

const char *note_text(struct notes *notes, const struct span_source *source)
{
    struct buffer *note = &notes->scratch;

    note->size = 0;
    append_note(note, source);
    if (!note->size || !buffer_reserve(note, 1))
        return "";
    note->data[note->size] = '\0';
    return note->data;
}

char *note_span(void *context, const struct span_source *source)
{
    struct notes *notes = context;
    struct buffer *note = &notes->scratch;

    if (!*note_text(notes, source))
        return NULL;
    if (note->size > notes->limit) {
        /* Back to the start of a UTF-8 character. */
        note->size = notes->limit;
        for (int i = 0; i < 3 && (note->data[note->size] & 0xc0) == 0x80; i++)
            note->size--;
        append_text(note, "…");
    }

    size_t size = note->size;
    char *text = strndup(note->data, size);

    note->failed |= !text;
    if (text) {
        note->size = 0;
        append_escaped(note, ESCAPE_JSON_IN_HTML, text, size);
        notes->widest = note->size > notes->widest ? note->size : notes->widest;
    }
    return text;
}
