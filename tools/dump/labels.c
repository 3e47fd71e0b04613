#include "dump/labels.h"

#include "common/escape.h"
#include "common/number.h"
#include "format/layout.h"

#include <stdlib.h>

/* The longest name that Linux gives a thread. */
#define FIRST_NAME_WIDTH 15

static void release_thread(void *state)
{
    struct thread_label *label = state;

    evlog_buffer_free(&label->text);
    evlog_buffer_free(&label->name);
}

void labels_init(struct labels *labels, const struct label_format *format, bool with_pid)
{
    *labels = (struct labels){
        .format = format,
        .with_pid = with_pid,
        .name_width = FIRST_NAME_WIDTH,
        .threads = {.size = sizeof(struct thread_label), .release = release_thread},
    };
}

void labels_free(struct labels *labels)
{
    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&labels->names, entry));)
        free(entry->pointer);
    evlog_map_free(&labels->names);
    per_thread_free(&labels->threads);
    evlog_buffer_free(&labels->scratch);
}

const struct thread_label *labels_check_thread(struct labels *labels, struct evlog_thread *thread)
{
    struct thread_label *label = per_thread_get(&labels->threads, thread);
    size_t name_width = labels->name_width;

    if (!label)
        return NULL;
    if (label->name_width != name_width || strcmp(label->name.data, thread->name) != 0) {
        label->name.size = label->text.size = 0;
        buffer_append(&label->name, thread->name, strlen(thread->name) + 1);
        labels->format->thread(&label->text, thread, labels);
        if (!buffer_reserve(&label->text, LABEL_PIECE) || label->text.failed || label->name.failed)
            return NULL;
        label->name_width = labels->name_width;
        labels->epoch += labels->name_width != name_width;
    }
    label->epoch = labels->epoch;
    return label;
}

static struct name_label *make_name_label(struct labels *labels, const struct evlog_name *name)
{
    struct buffer *scratch = &labels->scratch;
    size_t count = name->field_count;
    size_t ends[MAX_FIELDS + 1];
    bool is_simple = true;
    uint32_t end = 0;

    scratch->size = 0;
    labels->format->name(scratch, name);
    ends[0] = scratch->size;
    for (size_t i = 0; i < count; i++) {
        const struct evlog_field *field = &name->fields[i];
        char *to = buffer_reserve(scratch, LABEL_PIECE + ESCAPED_SIZE(strlen(field->name)));

        if (to)
            buffer_advance(scratch, labels->format->field(to, field->name, i == 0));
        is_simple &= !field->dimension_count && !field->label_count &&
                     (field->string_number || field->offset >= end);
        end = field->string_number ? end : field->offset + field->size;
        ends[i + 1] = scratch->size;
    }
    labels->format->source(scratch, name);

    size_t source_size = scratch->size - ends[count];
    if (!evlog_buffer_extend(scratch, LABEL_PIECE) || scratch->failed)
        return NULL;

    struct name_label *label = malloc(sizeof *label + count * sizeof(struct label) + scratch->size);
    if (!label)
        return NULL;

    const char *text = memcpy(label->fields + count, scratch->data, scratch->size);
    label->name = name;
    label->is_simple = is_simple;
    label->own = (struct label){text, ends[0]};
    label->source = (struct label){text + ends[count], source_size};
    label->room = scratch->size + count * NUMBER_ROOM;
    for (size_t i = 0; i < count; i++)
        label->fields[i] = (struct label){text + ends[i], ends[i + 1] - ends[i]};
    return label;
}

const struct name_label *labels_find_name(struct labels *labels, const struct evlog_name *name)
{
    struct map_entry *entry = evlog_map_put(&labels->names, (uintptr_t)name, 0);

    if (!entry)
        return NULL;
    if (!entry->pointer)
        entry->pointer = make_name_label(labels, name);
    labels->recent[name->index % RECENT_NAMES] = entry->pointer;
    return entry->pointer;
}
