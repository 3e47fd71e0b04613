#include "craft.h"

#include <stdio.h>
#include <stdlib.h>

#define A_DATE_NS 1700000000000000000

struct craft craft_new(uint64_t id)
{
    return (struct craft){.id = id,
                          .info = {.pid = (uint32_t)id,
                                   .part = 1,
                                   .clock = TRACE_CLOCK_MONOTONIC,
                                   .start_date_ns = A_DATE_NS,
                                   .boot_id = {1},
                                   .cpu_ns = -1,
                                   .program = span_of("crafted"),
                                   .host = span_of("host")}};
}

void craft_record(struct craft *craft, struct record record)
{
    uint8_t header[RECORD_MAX_HEADER];

    record.trace_id = craft->id;
    buffer_append(&craft->bytes, header, evlog_record_put(header, &record));
}

void craft_start(struct craft *craft)
{
    craft_record(craft, (struct record){.type = RECORD_START, .trace = craft->info});
}

void craft_end(struct craft *craft, enum trace_ending ending, int64_t end_ns)
{
    struct record record = {.type = RECORD_END, .trace = craft->info};

    record.trace.ending = (uint8_t)ending;
    record.trace.end_ns = craft->info.end_ns = end_ns;
    craft_record(craft, record);
    craft->info.part++;
}

void save_bytes(const char *path, const void *data, size_t size)
{
    /* Some file systems write a file out at once if it is emptied and written again. */
    remove(path);

    FILE *file = fopen(path, "wb");
    ck_assert(file && (!size || fwrite(data, size, 1, file) == 1) && fclose(file) == 0);
}

struct buffer load_bytes(const char *path)
{
    struct buffer bytes = {0};
    FILE *file = fopen(path, "rb");

    ck_assert_ptr_nonnull(file);
    while (!feof(file) && !ferror(file))
        bytes.size += fread(buffer_reserve(&bytes, BUFSIZ), 1, BUFSIZ, file);
    fclose(file);
    return bytes;
}

void craft_save(struct craft *craft, const char *path)
{
    save_bytes(path, craft->bytes.data, craft->bytes.size);
    evlog_buffer_free(&craft->bytes);
}

uint32_t craft_name(struct craft *craft, const char *name)
{
    static char texts[CRAFT_MAX_NAMES][128];
    size_t text = 0;
    uint32_t id = 1;

    if (!name || !*name)
        return 0;
    while (craft->names[id] && strcmp(craft->names[id], name) != 0)
        id++;
    if (craft->names[id])
        return id;
    while (*texts[text] && strcmp(texts[text], name) != 0)
        text++;
    snprintf(texts[text], sizeof texts[text], "%s", name);
    craft->names[id] = texts[text];
    return id;
}

static bool find_name(void *context, uint32_t id, struct block_name *name)
{
    const char *text = ((struct craft *)context)->names[id];
    size_t size = strcspn(text, "|");

    name->text = (struct span){(const uint8_t *)text, size};
    name->layout = span_of(text + size + (text[size] != '\0'));
    return true;
}

struct craft_stream craft_stream(struct craft *craft, uint32_t tid, const char *name)
{
    static const struct anchor anchors[] = {{0, 0}, {(uint64_t)1 << 40, (int64_t)1 << 40}};

    return (struct craft_stream){
        .craft = craft,
        .input = {.trace_id = craft->id,
                  .info = {.pid = craft->info.pid, .tid = tid, .stream = tid},
                  .thread_name = span_of(name),
                  .anchors = anchors,
                  .anchor_count = 2,
                  .start_date_ns = craft->info.start_date_ns,
                  .find_name = find_name,
                  .context = craft}};
}

static void follow_phases(struct craft_stream *stream, enum row_kind kind, uint32_t name)
{
    size_t depth = stream->depth;

    if (kind == ROW_BEGIN && depth < sizeof stream->open / sizeof *stream->open) {
        store64(stream->open[depth], stream->tick);
        store64(stream->open[stream->depth++] + 8, name);
    } else if (kind == ROW_END) {
        while (depth && name && load64(stream->open[depth - 1] + 8) != name)
            depth--;
        stream->depth = depth ? depth - 1 : stream->depth;
    } else if (kind == ROW_LOSS) {
        while (depth)
            store64(stream->open[--depth], UNKNOWN_TICK);
    }
}

void craft_row(struct craft_stream *stream, int64_t ns, enum row_kind kind, const char *name,
               const void *payload, size_t size)
{
    uint32_t id = craft_name(stream->craft, name);
    uint64_t delta = (uint64_t)ns - stream->tick;

    if (delta > ROW_MAX_DELTA) {
        uint64_t advance[] = {row_head(ROW_ADVANCE, sizeof delta, 0), delta};

        buffer_append(&stream->rows, advance, sizeof advance);
        delta = 0;
    }

    uint8_t *row = evlog_buffer_extend(&stream->rows, row_length(size));
    put_bytes(put_fixed(row, row_head(row_tag(kind, id), size, delta), 8), payload, size);
    stream->tick = (uint64_t)ns;
    follow_phases(stream, kind, id);
}

void craft_word(struct craft_stream *stream, int64_t ns, enum row_kind kind, const char *name,
                uint64_t word)
{
    craft_row(stream, ns, kind, name, &word, sizeof word);
}

void craft_rows(struct craft_stream *stream, const char *script)
{
    char *rest;

    for (; *script; script = rest + strcspn(rest, " ")) {
        int64_t ns = strtoll(script, &rest, 10);
        char sign = *++rest;
        char name[32];

        rest++;
        snprintf(name, sizeof name, "%.*s", (int)strcspn(rest, " "), rest);
        craft_row(stream, ns,
                  sign == '+'   ? ROW_BEGIN
                  : sign == '-' ? ROW_END
                                : ROW_MESSAGE,
                  name, NULL, 0);
    }
}

void craft_omit(struct craft_stream *stream)
{
    stream->input.info.start = stream->input.info.end += stream->rows.size;
    stream->input.tick = stream->tick;
    memcpy(stream->open_before, stream->open, sizeof stream->open);
    stream->input.open_phases = (struct span){NULL, stream->depth * OPEN_PHASE_SIZE};
    evlog_buffer_free(&stream->rows);
}

void craft_block(struct craft_stream *stream, unsigned flags)
{
    static struct block_encoder *encoder;
    struct block_input input = stream->input;
    struct block_output output;

    if (!encoder)
        encoder = evlog_encoder_new(1);
    input.info.end += stream->rows.size;
    input.info.flags = flags;
    input.open_phases.data = *stream->open_before;
    input.rows = (struct span){(const uint8_t *)stream->rows.data, stream->rows.size};
    if (evlog_block_encode(encoder, &input, &output) != 0)
        ck_abort_msg("the rows do not encode");
    buffer_append(&stream->craft->bytes, output.record.data, output.record.size);
    for (size_t reason = 0; reason < LOSS_REASONS; reason++)
        stream->input.losses[reason] = (struct loss_totals){.reported = output.loss_totals[reason]};
    craft_omit(stream);
}
