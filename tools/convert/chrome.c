/* The JSON of Chrome's trace viewer, which Perfetto, Speedscope and others read too. */
#include "convert/tracks.h"

struct chrome {
    struct tracks tracks;
    struct json json;
};

static void begin_event(struct json *json, const char *phase, const struct track *track)
{
    json_begin_object(json, NULL);
    json_string(json, "ph", phase);
    json_unsigned(json, "pid", track->pid);
    json_unsigned(json, "tid", track->kind == TRACK_PROCESS ? track->pid : track->tid);
}

static void declare(void *state, const struct track *track, const char *name)
{
    struct json *json = &((struct chrome *)state)->json;

    if (track->kind != TRACK_PROCESS && track->kind != TRACK_THREAD)
        return;
    begin_event(json, "M", track);
    json_string(json, "name", track->kind == TRACK_PROCESS ? "process_name" : "thread_name");
    json_begin_object(json, "args");
    json_string(json, "name", name);
    json_end_object(json);
    json_end_object(json);
}

/* The unit is a microsecond. */
static void write_time(struct json *json, int64_t time_ns)
{
    char text[2 * NUMBER_ROOM];
    char *end = put_text(put_integer(text, time_ns / 1000), ".");

    end = put_digits(end, (uint32_t)(time_ns % 1000), 3);
    json_raw(json, "ts", text, (size_t)(end - text));
}

static const char *phase_of(const struct mark *mark)
{
    bool is_wait = mark->track->kind == TRACK_WAITS;

    switch (mark->kind) {
    case MARK_BEGIN:
        return is_wait ? "b" : "B";
    case MARK_END:
        return is_wait ? "e" : "E";
    case MARK_INSTANT:
        /* An arrow can only hold on to a slice. */
        return mark->flow_id ? "X" : "i";
    default:
        return "C";
    }
}

static void write_arguments(struct json *json, const struct mark *mark)
{
    if (!mark->detail_count && mark->kind != MARK_READING)
        return;
    json_begin_object(json, "args");
    if (mark->kind == MARK_READING)
        json_integer(json, "value", mark->reading);
    for (size_t i = 0; i < mark->detail_count; i++) {
        json_key(json, mark->details[i].key);
        json_detail(json, NULL, &mark->details[i]);
    }
    json_end_object(json);
}

static void write_mark(void *state, const struct mark *mark)
{
    struct json *json = &((struct chrome *)state)->json;

    begin_event(json, phase_of(mark), mark->track);
    write_time(json, mark->time_ns);
    json_string(json, "cat", mark->category);
    json_text(json, "name", mark->name->text, mark->name->length);
    if (mark->track->kind == TRACK_WAITS) {
        json_begin_object(json, "id2");
        json_hex(json, "local", mark->track->id);
        json_end_object(json);
    } else if (mark->flow_id) {
        json_unsigned(json, "dur", 0);
        json_hex(json, "bind_id", mark->flow_id);
        json_bool(json, "flow_in", !mark->flow_starts);
        json_bool(json, "flow_out", !mark->flow_ends);
    } else if (mark->kind == MARK_INSTANT) {
        json_string(json, "s", "t");
    }
    write_arguments(json, mark);
    json_end_object(json);
}

static void start(void *state, const struct job *job)
{
    static const struct track_format format = {declare, write_mark};
    struct chrome *chrome = state;

    tracks_start(&chrome->tracks, job, &format);
    chrome->json = (struct json){.buffer = &job->output->buffer, .lines = 2};
    json_begin_object(&chrome->json, NULL);
    json_string(&chrome->json, "displayTimeUnit", "ns");
    json_begin_array(&chrome->json, "traceEvents");
}

static void finish(void *state)
{
    struct json *json = &((struct chrome *)state)->json;

    json_end_array(json);
    json_end_object(json);
    json_end_line(json);
}

const struct exporter chrome_exporter = {
    .name = "chrome",
    .help = "Chrome's trace JSON (.json)",
    .extensions = {".json"},
    .state_size = sizeof(struct chrome),
    .start = start,
    .add = tracks_add,
    .finish = finish,
    .release = tracks_release,
};
