#include "summary/html/note.h"

#include "common/details.h"

#include <inttypes.h>

#define MAX_NOTE_SIZE 300

static void append_formatted(struct buffer *note, const struct evlog_event *event)
{
    char *to = buffer_reserve(note, EVLOG_MAX_TEXT);

    if (to)
        note->size += evlog_event_text(event, to);
}

static void append_error(struct buffer *note, int64_t number)
{
    const char *name = number == (int)number ? strerrorname_np((int)number) : NULL;

    if (name)
        evlog_buffer_printf(note, "failed with %s", name);
    else if (number)
        evlog_buffer_printf(note, "failed with error %" PRId64, number);
}

/* The page's scripts read back the notes of tasks and threads. */
static void append_note(struct buffer *note, const struct evlog_event *event)
{
    const struct evlog_thread *thread = event->thread;

    switch (event->kind) {
    case EVLOG_MESSAGE:
    case EVLOG_BEGIN:
        if (event->size)
            append_payload(note, event);
        break;
    case EVLOG_TEXT:
        append_formatted(note, event);
        break;
    case EVLOG_TASK_BEGIN:
    case EVLOG_TASK_STEP:
    case EVLOG_TASK_END:
        evlog_buffer_printf(note, "%s 0x%" PRIx64, evlog_kind_name(event->kind) + strlen("task-"),
                            (uint64_t)event->value);
        break;
    case EVLOG_LOCK_WAIT:
        evlog_buffer_printf(note, "0x%" PRIx64, (uint64_t)event->value);
        break;
    case EVLOG_CALL_END:
        append_error(note, event->value);
        break;
    case EVLOG_LOST:
        if (event->value != EVLOG_UNKNOWN)
            evlog_buffer_printf(note, "%s lost", human_count((uint64_t)event->value).text);
        break;
    case EVLOG_THREAD_END:
        evlog_buffer_printf(note, "%.100s (pid %" PRIu32 ", tid %" PRIu32 ")", thread->name,
                            thread->process->pid, thread->tid);
        break;
    default:
        break;
    }
}

char *note_event(void *context, const struct evlog_event *event)
{
    struct notes *notes = context;
    struct buffer *note = &notes->scratch;

    note->size = 0;
    append_note(note, event);
    if (note->size > MAX_NOTE_SIZE) {
        /* Back to the start of a UTF-8 character. */
        note->size = MAX_NOTE_SIZE;
        for (int i = 0; i < 3 && (note->data[note->size] & 0xc0) == 0x80; i++)
            note->size--;
        append_text(note, "…");
    }
    if (!note->size)
        return NULL;

    char escaped[ESCAPED_SIZE(MAX_NOTE_SIZE + sizeof "…")];
    size_t width =
        (size_t)(put_escaped(escaped, ESCAPE_JSON_IN_HTML, note->data, note->size) - escaped);
    if (width > notes->widest)
        notes->widest = width;

    char *text = strndup(note->data, note->size);
    note->failed |= !text;
    return text;
}
