/* Perfetto's own format: a series of TracePacket messages, here all of one sequence. */
#include "convert/protobuf.h"
#include "convert/tracks.h"

#include <errno.h>

/* Field numbers of the messages in Perfetto's perfetto_trace.proto. */
enum {
    TRACE_PACKET = 1,

    PACKET_TIMESTAMP = 8,
    PACKET_SEQUENCE_ID = 10,
    PACKET_TRACK_EVENT = 11,
    PACKET_INTERNED_DATA = 12,
    PACKET_SEQUENCE_FLAGS = 13,
    PACKET_TRACK_DESCRIPTOR = 60,

    DESCRIPTOR_UUID = 1,
    DESCRIPTOR_NAME = 2,
    DESCRIPTOR_PROCESS = 3,
    DESCRIPTOR_THREAD = 4,
    DESCRIPTOR_PARENT_UUID = 5,
    DESCRIPTOR_COUNTER = 8,

    PROCESS_PID = 1,
    PROCESS_NAME = 6,

    THREAD_PID = 1,
    THREAD_TID = 2,
    THREAD_NAME = 5,

    INTERNED_CATEGORY = 1,
    INTERNED_EVENT_NAME = 2,
    INTERNED_SOURCE_LOCATION = 4,
    INTERNED_ID = 1,
    INTERNED_TEXT = 2,
    INTERNED_LINE = 4,

    EVENT_CATEGORY_ID = 3,
    EVENT_ANNOTATION = 4,
    EVENT_TYPE = 9,
    EVENT_NAME_ID = 10,
    EVENT_TRACK_UUID = 11,
    EVENT_COUNTER_VALUE = 30,
    EVENT_SOURCE_LOCATION_ID = 34,
    EVENT_DOUBLE_COUNTER_VALUE = 44,
    EVENT_FLOW_ID = 47,
    EVENT_TERMINATING_FLOW_ID = 48,

    ANNOTATION_BOOL = 2,
    ANNOTATION_UNSIGNED = 3,
    ANNOTATION_SIGNED = 4,
    ANNOTATION_DOUBLE = 5,
    ANNOTATION_STRING = 6,
    ANNOTATION_ELEMENT = 12,
    ANNOTATION_POINTER = 7,
    ANNOTATION_NAME = 10
};

enum {
    SEQUENCE_ID = 1,
    SEQUENCE_STATE_CLEARED = 1,
    SEQUENCE_NEEDS_STATE = 2
};

static const unsigned event_types[] = {
    [MARK_BEGIN] = 1,
    [MARK_END] = 2,
    [MARK_INSTANT] = 3,
    [MARK_READING] = 4,
};

struct perfetto {
    struct tracks tracks;
    struct map interned; /* from a field of InternedData and a key, to an id */
};

static size_t begin_packet(struct buffer *buffer)
{
    size_t packet = protobuf_begin(buffer, TRACE_PACKET);

    protobuf_number(buffer, PACKET_SEQUENCE_ID, SEQUENCE_ID);
    return packet;
}

static void write_text(struct buffer *buffer, unsigned field, const char *text)
{
    protobuf_string(buffer, field, text, strlen(text));
}

static void describe_track(struct buffer *buffer, const struct track *track, const char *name)
{
    size_t part;

    protobuf_number(buffer, DESCRIPTOR_UUID, track->id);
    if (track->kind == TRACK_PROCESS) {
        part = protobuf_begin(buffer, DESCRIPTOR_PROCESS);
        protobuf_number(buffer, PROCESS_PID, track->pid);
        write_text(buffer, PROCESS_NAME, name);
        protobuf_end(buffer, part);
    } else if (track->kind == TRACK_THREAD) {
        part = protobuf_begin(buffer, DESCRIPTOR_THREAD);
        protobuf_number(buffer, THREAD_PID, track->pid);
        protobuf_number(buffer, THREAD_TID, track->tid);
        write_text(buffer, THREAD_NAME, name);
        protobuf_end(buffer, part);
    } else {
        protobuf_number(buffer, DESCRIPTOR_PARENT_UUID, track->parent_id);
        write_text(buffer, DESCRIPTOR_NAME, name);
        if (track->kind == TRACK_COUNTER)
            protobuf_end(buffer, protobuf_begin(buffer, DESCRIPTOR_COUNTER));
    }
}

static void declare(void *state, const struct track *track, const char *name)
{
    struct buffer *buffer = &((struct tracks *)state)->output->buffer;
    size_t packet = begin_packet(buffer);
    size_t descriptor = protobuf_begin(buffer, PACKET_TRACK_DESCRIPTOR);

    describe_track(buffer, track, name);
    protobuf_end(buffer, descriptor);
    protobuf_end(buffer, packet);
}

/* Returns the id of a text, for which it writes a packet the first time. A file has a line. */
static uint64_t intern(struct perfetto *perfetto, unsigned field, uint64_t key, const char *text,
                       uint32_t line)
{
    struct output *output = perfetto->tracks.output;
    struct map_entry *entry = evlog_map_put(&perfetto->interned, field, key);

    if (!entry) {
        output_fail(output, ENOMEM);
        return 0;
    }
    if (!entry->number) {
        size_t packet = begin_packet(&output->buffer);
        size_t data = protobuf_begin(&output->buffer, PACKET_INTERNED_DATA);
        size_t item = protobuf_begin(&output->buffer, field);

        entry->number = perfetto->interned.count;
        protobuf_number(&output->buffer, INTERNED_ID, entry->number);
        write_text(&output->buffer, INTERNED_TEXT, text);
        if (line)
            protobuf_number(&output->buffer, INTERNED_LINE, line);
        protobuf_end(&output->buffer, item);
        protobuf_end(&output->buffer, data);
        protobuf_end(&output->buffer, packet);
    }
    return entry->number;
}

static void write_annotation(struct buffer *buffer, const struct detail *detail, bool is_element)
{
    const struct evlog_value *value = &detail->value;
    size_t annotation = protobuf_begin(buffer, is_element ? ANNOTATION_ELEMENT : EVENT_ANNOTATION);
    struct detail element;

    if (!is_element)
        write_text(buffer, ANNOTATION_NAME, detail->key);
    if (detail->type == EVLOG_FIELD_ARRAY && value->count) {
        for (size_t i = 0; element_detail(detail, i, &element); i++)
            write_annotation(buffer, &element, true);
    } else if (detail->type == EVLOG_FIELD_UNSIGNED) {
        protobuf_number(buffer, ANNOTATION_UNSIGNED, value->unsigned_value);
    } else if (detail->type == EVLOG_FIELD_SIGNED) {
        protobuf_number(buffer, ANNOTATION_SIGNED, (uint64_t)value->signed_value);
    } else if (detail->type == EVLOG_FIELD_FLOAT) {
        protobuf_double(buffer, ANNOTATION_DOUBLE, value->float_value);
    } else if (detail->type == EVLOG_FIELD_BOOL) {
        protobuf_number(buffer, ANNOTATION_BOOL, value->unsigned_value != 0);
    } else if (detail->type == EVLOG_FIELD_POINTER) {
        protobuf_number(buffer, ANNOTATION_POINTER, value->unsigned_value);
    } else {
        size_t string = protobuf_begin(buffer, ANNOTATION_STRING);

        append_detail(buffer, detail, ESCAPE_UTF8);
        protobuf_end(buffer, string);
    }
    protobuf_end(buffer, annotation);
}

static void write_mark(void *state, const struct mark *mark)
{
    struct perfetto *perfetto = state;
    struct buffer *buffer = &perfetto->tracks.output->buffer;
    bool is_named = mark->kind == MARK_BEGIN || mark->kind == MARK_INSTANT;
    uint64_t name = 0;
    uint64_t category = 0;
    uint64_t source = 0;

    if (is_named) {
        name = intern(perfetto, INTERNED_EVENT_NAME, mark->name->index, mark->name->text, 0);
        category =
            intern(perfetto, INTERNED_CATEGORY, (uintptr_t)mark->category, mark->category, 0);
    }
    if (has_source(mark))
        source = intern(perfetto, INTERNED_SOURCE_LOCATION, (uintptr_t)mark->name, mark->name->file,
                        mark->name->line);

    size_t packet = begin_packet(buffer);
    protobuf_number(buffer, PACKET_TIMESTAMP, (uint64_t)mark->time_ns);
    if (is_named)
        protobuf_number(buffer, PACKET_SEQUENCE_FLAGS, SEQUENCE_NEEDS_STATE);

    size_t event = protobuf_begin(buffer, PACKET_TRACK_EVENT);
    protobuf_number(buffer, EVENT_TYPE, event_types[mark->kind]);
    protobuf_number(buffer, EVENT_TRACK_UUID, mark->track->id);
    if (is_named) {
        protobuf_number(buffer, EVENT_NAME_ID, name);
        protobuf_number(buffer, EVENT_CATEGORY_ID, category);
    }
    if (source)
        protobuf_number(buffer, EVENT_SOURCE_LOCATION_ID, source);
    if (mark->kind == MARK_READING && mark->reading.type == EVLOG_FIELD_FLOAT)
        protobuf_double(buffer, EVENT_DOUBLE_COUNTER_VALUE, mark->reading.value.float_value);
    else if (mark->kind == MARK_READING)
        protobuf_number(buffer, EVENT_COUNTER_VALUE, (uint64_t)mark->reading.value.signed_value);
    if (mark->flow_id)
        protobuf_fixed64(buffer, mark->flow_ends ? EVENT_TERMINATING_FLOW_ID : EVENT_FLOW_ID,
                         mark->flow_id);
    for (size_t i = 0; i < mark->detail_count; i++)
        write_annotation(buffer, &mark->details[i], false);
    protobuf_end(buffer, event);
    protobuf_end(buffer, packet);
}

static void start(void *state, const struct job *job)
{
    static const struct track_format format = {declare, write_mark};
    struct buffer *buffer = &job->output->buffer;
    size_t packet = begin_packet(buffer);

    protobuf_number(buffer, PACKET_SEQUENCE_FLAGS, SEQUENCE_STATE_CLEARED);
    protobuf_end(buffer, packet);
    tracks_start(state, job, &format);
}

static void release(void *state)
{
    evlog_map_free(&((struct perfetto *)state)->interned);
    tracks_release(state);
}

const struct exporter perfetto_exporter = {
    .name = "perfetto",
    .help = "for ui.perfetto.dev (.pftrace)",
    .extensions = {".pftrace", ".perfetto-trace", ".perfetto", ".pb"},
    .is_binary = true,
    .read_flags = TRACKS_READ_FLAGS,
    .state_size = sizeof(struct perfetto),
    .start = start,
    .add = tracks_add,
    .release = release,
};
