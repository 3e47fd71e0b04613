#include "convert/builder.h"

#include <errno.h>
#include <stdlib.h>

/* Past this, every stream's block ends early. */
#define MAX_PENDING (12 << 20)

static const struct anchor identity[] = {{0, 0}, {1ULL << 32, 1LL << 32}};

bool builder_init(struct builder *builder, struct output *output, int level)
{
    *builder = (struct builder){.output = output, .encoder = evlog_encoder_new(level)};
    return builder->encoder != NULL;
}

static void free_stream(struct built_stream *stream)
{
    evlog_buffer_free(&stream->rows);
    evlog_buffer_free(&stream->before.open_phases);
    evlog_buffer_free(&stream->after.open_phases);
    free(stream);
}

void builder_free(struct builder *builder)
{
    for (struct built_stream *stream = builder->streams, *next; stream; stream = next) {
        next = stream->next;
        free_stream(stream);
    }
    evlog_encoder_free(builder->encoder);
}

static void write_trace_record(struct builder *builder, const struct built_trace *trace,
                               enum record_type type)
{
    const struct record record = {.type = type, .trace_id = trace->id, .trace = trace->info};
    struct buffer *buffer = &builder->output->buffer;
    char *to = buffer_reserve(buffer, RECORD_MAX_HEADER);

    if (to)
        buffer->size += evlog_record_put((uint8_t *)to, &record);
    output_drain(builder->output);
}

void builder_start_trace(struct builder *builder, struct built_trace *trace)
{
    write_trace_record(builder, trace, RECORD_START);
}

void builder_add_switch(struct builder *builder, const struct built_trace *trace,
                        const struct switch_info *info)
{
    const struct record record = {.type = RECORD_SWITCH, .trace_id = trace->id, .switched = *info};
    uint8_t header[RECORD_MAX_HEADER];

    buffer_append(&builder->output->buffer, header, evlog_record_put(header, &record));
    output_drain(builder->output);
}

void builder_end_trace(struct builder *builder, struct built_trace *trace)
{
    write_trace_record(builder, trace, RECORD_END);
    evlog_buffer_free(&trace->names);
}

uint32_t builder_add_name(struct builder *builder, struct built_trace *trace,
                          struct block_name name)
{
    size_t id = BUFFER_COUNT(&trace->names, struct block_name) + 1;

    buffer_append(&trace->names, &name, sizeof name);
    if (id <= MAX_NAME_ID && !trace->names.failed)
        return (uint32_t)id;
    output_fail(builder->output, trace->names.failed ? ENOMEM : EOVERFLOW);
    return 0;
}

static bool find_name(void *context, uint32_t id, struct block_name *name)
{
    const struct built_trace *trace = context;

    if (!id || id > BUFFER_COUNT(&trace->names, struct block_name))
        return false;
    *name = BUFFER_ITEMS(&trace->names, struct block_name)[id - 1];
    return true;
}

static bool find_frame(void *context, uint32_t id, struct block_frame *frame)
{
    const struct built_trace *trace = context;

    return trace->frames && frame_list_find(trace->frames, id, frame);
}

static void set_name(struct stream_state *state, struct span name)
{
    state->name_size = name.size < sizeof state->name ? name.size : sizeof state->name;
    put_bytes(state->name, name.data, state->name_size);
}

struct built_stream *builder_start_stream(struct builder *builder, struct built_trace *trace,
                                          uint32_t tid, struct span name, int64_t time_ns)
{
    struct built_stream *stream = malloc(sizeof *stream);

    if (!stream) {
        output_fail(builder->output, ENOMEM);
        return NULL;
    }
    *stream = (struct built_stream){
        .next = builder->streams,
        .link = &builder->streams,
        .trace = trace,
        .number = tid ? ++trace->stream_count : 0,
        .tid = tid,
        .start_date_ns = trace->info.start_date_ns,
        .before.time_ns = time_ns,
    };
    set_name(&stream->before, name);
    stream->after = stream->before;
    if (stream->next)
        stream->next->link = &stream->next;
    builder->streams = stream;
    return stream;
}

static struct span span_over(const struct buffer *buffer)
{
    return (struct span){(const uint8_t *)buffer->data, buffer->size};
}

static struct block_input describe_block(const struct built_stream *stream)
{
    const struct stream_state *before = &stream->before;
    struct block_input input = {
        .trace_id = stream->trace->id,
        .info = {.pid = stream->trace->info.pid,
                 .tid = stream->tid,
                 .stream = stream->number,
                 .start = before->position,
                 .end = stream->after.position},
        .tick = (uint64_t)before->time_ns,
        .thread_name = {before->name, before->name_size},
        .open_phases = span_over(&before->open_phases),
        .rows = span_over(&stream->rows),
        .anchors = identity,
        .anchor_count = sizeof identity / sizeof *identity,
        .start_date_ns = stream->start_date_ns,
        .before_tick = (uint64_t)before->time_ns,
        .after_tick = (uint64_t)stream->after.time_ns,
        .seen_cpu_ns = -1,
        .find_name = find_name,
        .context = stream->trace,
        .find_frame = find_frame,
    };

    for (size_t i = 0; i < LOSS_REASONS; i++)
        input.losses[i] =
            (struct loss_totals){before->losses[i], before->losses[i], stream->after.losses[i]};
    return input;
}

static void write_block(struct builder *builder, struct built_stream *stream,
                        const struct block_input *input)
{
    struct block_output block;
    struct buffer open_phases = stream->before.open_phases;
    bool failed = stream->rows.failed || open_phases.failed || stream->after.open_phases.failed;
    int result = failed ? -ENOMEM : evlog_block_encode(builder->encoder, input, &block);

    if (result < 0)
        output_fail(builder->output, -result);
    else
        buffer_append(&builder->output->buffer, block.record.data, block.record.size);
    output_drain(builder->output);

    builder->pending -= stream->rows.size;
    evlog_buffer_free(&stream->rows);
    open_phases.size = 0;
    if (stream->after.open_phases.size)
        buffer_append(&open_phases, stream->after.open_phases.data, stream->after.open_phases.size);
    stream->before = stream->after;
    stream->before.open_phases = open_phases;
}

void builder_flush(struct builder *builder, struct built_stream *stream)
{
    if (stream->rows.size) {
        struct block_input input = describe_block(stream);

        write_block(builder, stream, &input);
    }
}

static bool have_one_text(const struct built_trace *trace, uint32_t first, uint32_t second)
{
    const struct block_name *names = BUFFER_ITEMS(&trace->names, struct block_name);

    if (first == second || !first)
        return first == second;

    struct span a = names[first - 1].text, b = names[second - 1].text;
    return a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static void close_phase(const struct built_trace *trace, struct buffer *phases, uint32_t name)
{
    for (size_t at = phases->size; at;) {
        at -= OPEN_PHASE_SIZE;
        if (!name || have_one_text(trace, load32(phases->data + at + sizeof(uint64_t)), name)) {
            phases->size = at;
            return;
        }
    }
}

static void forget_begins(struct buffer *phases)
{
    for (size_t at = 0; at < phases->size; at += OPEN_PHASE_SIZE)
        store64(phases->data + at, UNKNOWN_TICK);
}

static void apply_row(struct built_stream *stream, uint32_t tag, struct span payload)
{
    struct stream_state *state = &stream->after;
    const uint64_t phase[] = {(uint64_t)state->time_ns, head_name(tag)};

    switch (head_kind(tag)) {
    case ROW_BEGIN:
        buffer_append(&state->open_phases, phase, OPEN_PHASE_SIZE);
        break;
    case ROW_END:
        close_phase(stream->trace, &state->open_phases, head_name(tag));
        break;
    case ROW_LOSS:
        state->losses[load64(payload.data)] = load64(payload.data + sizeof(uint64_t));
        forget_begins(&state->open_phases);
        break;
    case ROW_THREAD_NAME:
        set_name(state, payload);
        break;
    default:
        break;
    }
}

static void append_row(struct builder *builder, struct built_stream *stream, uint32_t tag,
                       uint64_t delta, struct span payload)
{
    size_t length = row_length(payload.size);
    uint8_t *to = (uint8_t *)buffer_reserve(&stream->rows, length);

    if (!to) {
        output_fail(builder->output, ENOMEM);
        return;
    }
    store64(to + length - sizeof(uint64_t), 0);
    store64(to, row_head(tag, payload.size, delta));
    put_bytes(to + ROW_HEAD_SIZE, payload.data, payload.size);
    stream->rows.size += length;
    stream->after.position += length;
    builder->pending += length;
}

/* For a row, and the advance and the mark that may come before it. */
static void make_room(struct builder *builder, struct built_stream *stream, size_t payload_size)
{
    size_t length = 2 * row_length(sizeof(uint64_t)) + row_length(payload_size);

    if (stream->rows.size + length > BLOCK_MAX_ROW_BYTES)
        builder_flush(builder, stream);
    if (builder->pending > MAX_PENDING)
        for (struct built_stream *other = builder->streams; other; other = other->next)
            builder_flush(builder, other);
}

void builder_add_row(struct builder *builder, struct built_stream *stream, int64_t time_ns,
                     uint32_t tag, struct span payload)
{
    struct stream_state *state = &stream->after;
    uint64_t delta = time_ns > state->time_ns ? (uint64_t)(time_ns - state->time_ns) : 0;
    uint64_t row_delta = delta <= ROW_MAX_DELTA ? delta : 0;

    /* A mark and the row after it stay in one block. */
    if (!stream->is_marked)
        make_room(builder, stream, head_kind(tag) == ROW_MARK ? ROW_MAX_PAYLOAD : payload.size);
    stream->is_marked = head_kind(tag) == ROW_MARK;
    if (delta != row_delta)
        append_row(builder, stream, row_tag(ROW_ADVANCE, 0), 0,
                   (struct span){(const uint8_t *)&delta, sizeof delta});
    append_row(builder, stream, tag, row_delta, payload);
    state->time_ns += (int64_t)delta;
    apply_row(stream, tag, payload);
}

void builder_add_loss(struct builder *builder, struct built_stream *stream, int64_t time_ns,
                      enum loss_reason reason, uint64_t count)
{
    const uint64_t words[] = {reason, stream->after.losses[reason] + count};

    builder_add_row(builder, stream, time_ns, row_tag(ROW_LOSS, 0),
                    (struct span){(const uint8_t *)words, sizeof words});
}

/* Writes a block, even of no rows, that lasts until `time_ns`. */
static void write_block_until(struct builder *builder, struct built_stream *stream, int64_t time_ns,
                              uint32_t flags)
{
    struct block_input input = describe_block(stream);

    if (time_ns > stream->after.time_ns)
        stream->after.time_ns = time_ns;
    input.seen_tick = (uint64_t)stream->after.time_ns;
    input.info.flags = flags;
    write_block(builder, stream, &input);
}

void builder_add_gap(struct builder *builder, struct built_stream *stream, int64_t time_ns)
{
    write_block_until(builder, stream, time_ns, 0);
    stream->after.position += ROW_HEAD_SIZE;
    stream->before.position = stream->after.position;
    write_block_until(builder, stream, time_ns, 0);
}

void builder_end_stream(struct builder *builder, struct built_stream *stream, int64_t time_ns,
                        bool finished)
{
    write_block_until(builder, stream, time_ns, finished ? BLOCK_LAST : 0);
    *stream->link = stream->next;
    if (stream->next)
        stream->next->link = stream->link;
    free_stream(stream);
}
