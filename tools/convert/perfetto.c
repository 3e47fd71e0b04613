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
    PACKET_PERF_SAMPLE = 66,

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
    INTERNED_FUNCTION_NAME = 5,
    INTERNED_FRAME = 6,
    INTERNED_CALLSTACK = 7,
    INTERNED_BUILD_ID = 16,
    INTERNED_MAPPING_PATH = 17,
    INTERNED_MAPPING = 19,
    INTERNED_ID = 1,
    INTERNED_TEXT = 2,
    INTERNED_LINE = 4,

    MAPPING_BUILD_ID = 2,
    MAPPING_PATH_ID = 7,

    FRAME_FUNCTION_NAME_ID = 2,
    FRAME_MAPPING_ID = 3,
    FRAME_ADDRESS = 4,

    CALLSTACK_FRAME_ID = 2,

    SAMPLE_CPU = 1,
    SAMPLE_PID = 2,
    SAMPLE_TID = 3,
    SAMPLE_CALLSTACK_ID = 4,
    SAMPLE_CPU_MODE = 5,
    CPU_MODE_USER = 2,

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
    struct map interned;  /* from a field of InternedData and a key, to an id */
    struct buffer item;   /* the fields of the one in the making */
    struct buffer frames; /* the ids of a stack's, innermost first */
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

/* The id of what has been interned under that key, or else 0. */
static uint64_t known_id(const struct perfetto *perfetto, unsigned field, uint64_t key)
{
    const struct map_entry *entry = map_find(&perfetto->interned, field, key);

    return entry ? entry->number : 0;
}

/* Writes a packet that interns the item in the making, and returns the item's id. */
static uint64_t intern_item(struct perfetto *perfetto, unsigned field, uint64_t key)
{
    struct output *output = perfetto->tracks.output;
    struct map_entry *entry = evlog_map_put(&perfetto->interned, field, key);

    if (!entry || perfetto->item.failed) {
        output_fail(output, ENOMEM);
        return 0;
    }

    size_t packet = begin_packet(&output->buffer);
    size_t data = protobuf_begin(&output->buffer, PACKET_INTERNED_DATA);
    size_t item = protobuf_begin(&output->buffer, field);

    entry->number = perfetto->interned.count;
    protobuf_number(&output->buffer, INTERNED_ID, entry->number);
    buffer_append(&output->buffer, perfetto->item.data, perfetto->item.size);
    protobuf_end(&output->buffer, item);
    protobuf_end(&output->buffer, data);
    protobuf_end(&output->buffer, packet);
    perfetto->item.size = 0;
    return entry->number;
}

/* Returns the id of a text, which it interns the first time. A file has a line. */
static uint64_t intern(struct perfetto *perfetto, unsigned field, uint64_t key, const char *text,
                       uint32_t line)
{
    uint64_t id = known_id(perfetto, field, key);

    if (id)
        return id;
    write_text(&perfetto->item, INTERNED_TEXT, text);
    if (line)
        protobuf_number(&perfetto->item, INTERNED_LINE, line);
    return intern_item(perfetto, field, key);
}

static uint64_t intern_module(struct perfetto *perfetto, const struct evlog_module *module)
{
    uint64_t key = (uintptr_t)module, id = known_id(perfetto, INTERNED_MAPPING, key);

    if (id)
        return id;

    /* Perfetto puts a slash before each part of a path. */
    const char *path = module->path + (*module->path == '/');
    uint64_t path_id = intern(perfetto, INTERNED_MAPPING_PATH, key, path, 0);
    uint64_t build_id = intern(perfetto, INTERNED_BUILD_ID, key, module->build_id, 0);

    protobuf_number(&perfetto->item, MAPPING_BUILD_ID, build_id);
    protobuf_number(&perfetto->item, MAPPING_PATH_ID, path_id);
    return intern_item(perfetto, INTERNED_MAPPING, key);
}

static uint64_t intern_frame(struct perfetto *perfetto, const struct evlog_frame *frame)
{
    uint64_t key = (uint64_t)frame->function_index << 32 | (uint32_t)frame->address;
    uint64_t id = known_id(perfetto, INTERNED_FRAME, key);

    if (id)
        return id;

    uint64_t mapping = intern_module(perfetto, frame->module);
    uint64_t name =
        intern(perfetto, INTERNED_FUNCTION_NAME, frame->function_index, frame->function, 0);

    protobuf_number(&perfetto->item, FRAME_FUNCTION_NAME_ID, name);
    protobuf_number(&perfetto->item, FRAME_MAPPING_ID, mapping);
    protobuf_number(&perfetto->item, FRAME_ADDRESS, frame->address);
    return intern_item(perfetto, INTERNED_FRAME, key);
}

static uint64_t intern_stack(struct perfetto *perfetto, const struct evlog_frame *stack)
{
    uint64_t id = known_id(perfetto, INTERNED_CALLSTACK, stack->index);

    if (id)
        return id;
    perfetto->frames.size = 0;
    for (const struct evlog_frame *frame = stack; frame; frame = frame->caller) {
        id = intern_frame(perfetto, frame);
        buffer_append(&perfetto->frames, &id, sizeof id);
    }
    for (size_t i = BUFFER_COUNT(&perfetto->frames, uint64_t); i-- > 0;)
        protobuf_number(&perfetto->item, CALLSTACK_FRAME_ID,
                        BUFFER_ITEMS(&perfetto->frames, uint64_t)[i]);
    perfetto->item.failed |= perfetto->frames.failed;
    return intern_item(perfetto, INTERNED_CALLSTACK, stack->index);
}

/* Perfetto counts samples and has no weights. The trace does not say on which CPU one was taken. */
static void write_sample(void *state, const struct track *track, const struct evlog_event *event)
{
    struct perfetto *perfetto = state;
    struct buffer *buffer = &perfetto->tracks.output->buffer;
    const struct evlog_frame *stack = evlog_event_stack(event);

    if (!stack)
        return;

    uint64_t callstack = intern_stack(perfetto, stack);
    size_t packet = begin_packet(buffer);

    protobuf_number(buffer, PACKET_TIMESTAMP, (uint64_t)event->time_ns);
    protobuf_number(buffer, PACKET_SEQUENCE_FLAGS, SEQUENCE_NEEDS_STATE);

    size_t sample = protobuf_begin(buffer, PACKET_PERF_SAMPLE);

    protobuf_number(buffer, SAMPLE_CPU, 0);
    protobuf_number(buffer, SAMPLE_PID, track->pid);
    protobuf_number(buffer, SAMPLE_TID, track->tid);
    protobuf_number(buffer, SAMPLE_CALLSTACK_ID, callstack);
    protobuf_number(buffer, SAMPLE_CPU_MODE, CPU_MODE_USER);
    protobuf_end(buffer, sample);
    protobuf_end(buffer, packet);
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
    static const struct track_format format = {declare, write_mark, write_sample,
                                               .merges_threads = false};
    struct buffer *buffer = &job->output->buffer;
    size_t packet = begin_packet(buffer);

    protobuf_number(buffer, PACKET_SEQUENCE_FLAGS, SEQUENCE_STATE_CLEARED);
    protobuf_end(buffer, packet);
    tracks_start(state, job, &format);
}

static void release(void *state)
{
    struct perfetto *perfetto = state;

    evlog_map_free(&perfetto->interned);
    evlog_buffer_free(&perfetto->item);
    evlog_buffer_free(&perfetto->frames);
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
