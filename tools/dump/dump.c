#include "dump/dump.h"

#include <errno.h>
#include <stdlib.h>

/* The longest name that Linux gives a thread. */
#define FIRST_NAME_WIDTH 15

static void release_thread(void *state)
{
    struct thread_label *label = state;

    evlog_buffer_free(&label->text);
    evlog_buffer_free(&label->name);
}

void dump_start(struct dump *dump, const struct evlog_reader *reader)
{
    dump->threads.size = sizeof(struct thread_label);
    dump->threads.release = release_thread;
    dump->with_pid = evlog_reader_process(reader, 1) != NULL;
    dump->name_width = FIRST_NAME_WIDTH;
    clock_text_init(&dump->clock, evlog_reader_overview(reader)->to_ns);
    if (dump->format->write_header)
        dump->format->write_header(dump);
}

static bool refresh_thread(struct dump *dump, struct thread_label *label,
                           const struct evlog_thread *thread)
{
    label->batch = dump->batch;
    if (label->name_width == dump->name_width && strcmp(label->name.data, thread->name) == 0)
        return true;
    label->name.size = label->text.size = 0;
    buffer_append(&label->name, thread->name, strlen(thread->name) + 1);
    dump->format->label_thread(dump, &label->text, thread);
    label->name_width = dump->name_width;
    return buffer_reserve(&label->text, LABEL_PIECE) && !label->text.failed && !label->name.failed;
}

static inline const struct buffer *find_thread(struct dump *dump, struct evlog_thread *thread)
{
    struct thread_label *label = per_thread_get(&dump->threads, thread);

    if (!label)
        return NULL;
    bool is_fresh = label->batch == dump->batch && label->name_width == dump->name_width;
    return is_fresh || refresh_thread(dump, label, thread) ? &label->text : NULL;
}

static const struct name_label *add_name(struct dump *dump, const struct evlog_name *name)
{
    struct map_entry *entry = evlog_map_put(&dump->names, name->index, 0);
    struct buffer *text = &dump->scratch;

    text->size = 0;
    dump->format->label_name(text, name);
    if (!entry || text->failed)
        return NULL;

    struct name_label *label = calloc(1, sizeof *label + text->size + LABEL_PIECE);
    if (label) {
        label->size = text->size;
        memcpy(label->text, text->data, text->size);
    }
    entry->pointer = label;
    return label;
}

static inline const struct name_label *find_name(struct dump *dump, const struct evlog_name *name)
{
    const struct map_entry *entry = map_find(&dump->names, name->index, 0);

    return entry ? entry->pointer : add_name(dump, name);
}

bool dump_events(struct dump *dump, const struct evlog_event *events, size_t count)
{
    const struct dump_format *format = dump->format;

    dump->batch++;
    for (const struct evlog_event *event = events; event < events + count; event++) {
        bool is_phase = event->kind == EVLOG_BEGIN || event->kind == EVLOG_END;

        if (event->kind == EVLOG_THREAD_END)
            per_thread_remove(&dump->threads, event->thread);
        if (!is_shown(event) && !(is_phase && format->shows_implied))
            continue;

        const struct buffer *thread = find_thread(dump, event->thread);
        const struct name_label *name = find_name(dump, event->name);
        if (thread && name)
            format->write_event(dump, event, thread, name);
        else
            output_fail(&dump->output, ENOMEM);
        if (!output_drain(&dump->output))
            return false;
    }
    return true;
}

void dump_free(struct dump *dump)
{
    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&dump->names, entry));)
        free(entry->pointer);
    evlog_map_free(&dump->names);
    per_thread_free(&dump->threads);
    evlog_buffer_free(&dump->scratch);
}
