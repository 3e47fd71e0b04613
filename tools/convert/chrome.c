/* The JSON of Chrome's trace viewer, which Perfetto, Speedscope and others read too. */
#include "convert/tracks.h"

/* For all that put_members() writes, apart from the name. */
#define MEMBERS_ROOM 512

struct chrome {
    struct tracks tracks;
    struct json json;
};

static void declare(void *state, const struct track *track, const char *name)
{
    struct json *json = &((struct chrome *)state)->json;

    if (track->kind != TRACK_PROCESS && track->kind != TRACK_THREAD)
        return;
    json_begin_object(json, NULL);
    json_string(json, "ph", "M");
    json_unsigned(json, "pid", track->pid);
    json_unsigned(json, "tid", track->kind == TRACK_PROCESS ? track->pid : track->tid);
    json_string(json, "name", track->kind == TRACK_PROCESS ? "process_name" : "thread_name");
    json_begin_object(json, "args");
    json_string(json, "name", name);
    json_end_object(json);
    json_end_object(json);
}

static char phase_of(const struct mark *mark)
{
    bool is_beside = mark->track->kind == TRACK_BESIDE;

    switch (mark->kind) {
    case MARK_BEGIN:
        return is_beside ? 'b' : 'B';
    case MARK_END:
        return is_beside ? 'e' : 'E';
    case MARK_INSTANT:
        /* An arrow can only hold on to a slice. */
        return mark->flow_id ? 'X' : 'i';
    default:
        return 'C';
    }
}

static void write_arguments(struct json *json, const struct mark *mark)
{
    json_begin_object(json, "args");
    /* Viewers add this key to the counter's name. */
    if (mark->kind == MARK_READING)
        json_detail(json, "", &mark->reading);
    for (size_t i = 0; i < mark->detail_count; i++) {
        json_key(json, mark->details[i].key);
        json_detail(json, NULL, &mark->details[i]);
    }
    if (has_source(mark)) {
        json_string(json, "source.file_name", mark->name->file);
        json_unsigned(json, "source.line_number", mark->name->line);
    }
    json_end_object(json);
}

/* Writes what every mark has, after the opening brace. The time's unit is a microsecond. */
static char *put_members(char *to, const struct mark *mark)
{
    const struct track *track = mark->track;

    to = put_text(to, "\"ph\":\"");
    *to++ = phase_of(mark);
    to = put_unsigned(put_text(to, "\",\"pid\":"), track->pid);
    to = put_unsigned(put_text(to, ",\"tid\":"), track->tid);
    to = put_integer(put_text(to, ",\"ts\":"), mark->time_ns / 1000);
    to = put_digits(put_text(to, "."), (uint32_t)(mark->time_ns % 1000), 3);
    to = put_text(put_text(put_text(to, ",\"cat\":\""), mark->category), "\",\"name\":\"");
    to = put_text(put_escaped(to, ESCAPE_JSON, mark->name->text, mark->name->length), "\"");
    if (track->kind == TRACK_BESIDE)
        return put_text(put_hex(put_text(to, ",\"id2\":{\"local\":\""), track->id), "\"}");
    if (!mark->flow_id)
        return mark->kind == MARK_INSTANT ? put_text(to, ",\"s\":\"t\"") : to;
    to = put_hex(put_text(to, ",\"dur\":0,\"bind_id\":\""), mark->flow_id);
    to = put_text(put_text(to, "\",\"flow_in\":"), mark->flow_starts ? "false" : "true");
    return put_text(put_text(to, ",\"flow_out\":"), mark->flow_ends ? "false" : "true");
}

/* A declaration always comes first, so a mark follows a comma. */
static void write_mark(void *state, const struct mark *mark)
{
    struct buffer *buffer = ((struct chrome *)state)->json.buffer;
    char *to = buffer_reserve(buffer, MEMBERS_ROOM + ESCAPED_SIZE(mark->name->length));

    if (!to)
        return;
    buffer_advance(buffer, put_members(put_text(to, ",\n    {"), mark));
    if (mark->detail_count || mark->kind == MARK_READING || has_source(mark))
        write_arguments(&(struct json){.buffer = buffer, .after_value = true}, mark);
    append_char(buffer, '}');
}

static void start(void *state, const struct job *job)
{
    static const struct track_format format = {declare, write_mark, .merges_threads = true};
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
    .read_flags = TRACKS_READ_FLAGS,
    .state_size = sizeof(struct chrome),
    .start = start,
    .add = tracks_add,
    .finish = finish,
    .release = tracks_release,
};
