#include "plain.h"

#include "format/block.h"
#include "format/encode/body.h"
#include "format/symbols.h"

#include <evlog.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHECKSUM_OFFSET 16
#define FIELDS_OFFSET 20

static uint32_t *unpacked_size_of(struct record *record)
{
    if (record_is_symbols(record))
        return &record->symbols.unpacked_size;
    return record->type == RECORD_SHARED ? &record->shared.unpacked_size
                                         : &record->block.unpacked_size;
}

void append_plain(struct buffer *plain, struct span trace)
{
    struct cursor cursor = cursor_over(trace);
    struct record record;

    while (cursor_left(&cursor)) {
        require(!evlog_record_parse(&record, (struct span){cursor.at, cursor_left(&cursor)}),
                "the writer's headers are sound");
        buffer_append(plain, take_bytes(&cursor, record.header_size).data, record.header_size);
        store32(plain->data + plain->size - record.header_size + CHECKSUM_OFFSET, 0);
        if (!record.body_size)
            continue;

        size_t size = *unpacked_size_of(&record);
        require(ZSTD_decompress(evlog_buffer_extend(plain, size), size,
                                take_bytes(&cursor, record.body_size).data,
                                record.body_size) == size,
                "the writer's bodies unpack");
    }
}

static struct span pack(struct span plain)
{
    static struct compressor compressor;
    static struct buffer packed;
    struct body body = {.start = plain.data};
    uint8_t *to = (uint8_t *)buffer_reserve(&packed, BODY_BOUND(plain.size));

    evlog_body_add(&body, plain.size, STYLE_TEXT);
    require(to && (compressor.zstd || evlog_compressor_start(&compressor, -5)),
            "there is memory to pack a body");
    return (struct span){to, plain.size ? evlog_body_compress(&compressor, &body, to) : 0};
}

/* `bytes` reach to the next header. Returns false if they do not start with one to repair. */
static bool repair(struct buffer *trace, struct span bytes)
{
    uint8_t header[RECORD_MAX_HEADER];
    uint8_t repaired[RECORD_MAX_HEADER];
    struct record record;
    size_t size = bytes.size < RECORD_MIN_HEADER ? 0 : 8 + (size_t)load32(bytes.data + 4);

    if (size < RECORD_MIN_HEADER || size > bytes.size || size > sizeof header ||
        bytes.data[CHECKSUM_OFFSET] & 1)
        return false;
    memcpy(header, bytes.data, size);
    store32(header + CHECKSUM_OFFSET, evlog_checksum(evlog_checksum(0, header, CHECKSUM_OFFSET),
                                                     header + FIELDS_OFFSET, size - FIELDS_OFFSET));

    struct span body = {bytes.data + size, bytes.size - size};
    if (evlog_record_parse(&record, (struct span){header, size}) < 0) {
        buffer_append(trace, header, size);
        return true;
    }
    if (record.type == RECORD_BLOCK || record.type == RECORD_SHARED || record_is_symbols(&record)) {
        *unpacked_size_of(&record) = (uint32_t)body.size;
        body = pack(body);
        record.body_size = (uint32_t)body.size;
        record.body_checksum = evlog_checksum(0, body.data, body.size);
    } else if (record.type == RECORD_START || record.type == RECORD_END) {
        /* The reader would look there, outside the scratch folder. */
        record.trace.live_path.size = 0;
    }
    buffer_append(trace, repaired, evlog_record_put(repaired, &record));
    buffer_append(trace, body.data, body.size);
    return true;
}

struct buffer trace_from_plain(struct span plain)
{
    const size_t skip = RECORD_MARKER_OFFSET + 1;
    struct cursor cursor = cursor_over(plain);
    struct buffer trace = {0};

    for (size_t left; (left = cursor_left(&cursor));) {
        const uint8_t *marker =
            left > skip ? evlog_marker_find((struct span){cursor.at + skip, left - skip}) : NULL;
        struct span bytes = take_bytes(
            &cursor, marker ? (size_t)(marker - cursor.at) - RECORD_MARKER_OFFSET : left);

        if (!repair(&trace, bytes))
            buffer_append(&trace, bytes.data, bytes.size);
    }
    return trace;
}

static void emit_every_kind(void)
{
    static const char too_large[EVLOG_MAX_PAYLOAD + 1];
    static int lock;

    evlog_describe("packet", "u16 n, f32 ratio, char tag[]");
    evlog_begin_with("serve", "x", 1);
    evlog_emit("packet", "\1\0\0\0\0\0\0\0ab", 10);
    evlog_emit("packet", too_large, sizeof too_large);
    evlog_counter("queue", -3);
    evlog_printf("%s got %*d of %.2f", "one", 4, 12, 0.5);
    evlog_task_begin("request", 7);
    evlog_lock_wait("mutex", &lock);
    evlog_lock_acquired("mutex", &lock);
    evlog_alloc("heap", &lock, 4, 8);
    evlog_call_begin("sleep", EVLOG_WAIT_SLEEP);
    evlog_flush();
    evlog_call_end(0);
    evlog_thread_name("renamed");
    evlog_free("heap", &lock);
    evlog_memory(4096, 8192);
    evlog_lock_released(&lock);
    evlog_task_end("request", 7);
    evlog_end("serve");
}

static void *work(void *argument)
{
    const enum sample *sample = argument;

    evlog_thread_name("worker");
    evlog_task_step("request", 7);
    for (uint64_t i = 0; i < (*sample == SAMPLE_BUSY ? 100 : 2); i++) {
        EVLOG_SCOPE("step");
        evlog_emit("index", &i, sizeof i);
        evlog_emit("word", "uneven", 1 + i % 5);
    }
    return NULL;
}

static void emit_sample(enum sample sample)
{
    pthread_t worker;

    evlog_begin("outer");
    if (sample == SAMPLE_EVERY_KIND)
        emit_every_kind();
    if (sample != SAMPLE_SMALL && !pthread_create(&worker, NULL, work, &sample))
        pthread_join(worker, NULL);
    evlog_flush();
    evlog_begin("inner");
    evlog_emit("note", "last", 4);
    evlog_end("outer");
}

static void append_symbols(const char *name)
{
    const struct evlog_symbol symbols[] = {
        {"inlined", "main.c", 12, 0}, {"main", "main.c", 30, 0}, {"", "", 0, 0x2000}};
    struct naming *namings[] = {evlog_naming_new(0x1040, symbols, 2),
                                evlog_naming_new(0x2010, symbols + 2, 1)};
    struct buffer trace = scratch_load(name);

    require(namings[0] && namings[1], "there is memory");
    evlog_symbols_put(&trace, "0123abcd", (const struct naming **)namings, 2);
    evlog_symbols_put_end(&trace);
    scratch_save(name, (struct span){(const uint8_t *)trace.data, trace.size});
    evlog_buffer_free(&trace);
    free(namings[0]);
    free(namings[1]);
}

void write_sample(enum sample sample, bool crashes)
{
    int status = -1;

    remove(scratch_path("t.evl.live"));
    remove(scratch_path("t.evl"));

    pid_t child = fork();
    if (!child) {
        int error = evlog_open(scratch_path("t.evl"), "flush=1h,stacks=on");

        emit_sample(sample);
        _exit(error || (!crashes && evlog_close()));
    }
    require(waitpid(child, &status, 0) == child && !status, "the writer makes a sample");
    if (sample == SAMPLE_EVERY_KIND && !crashes)
        append_symbols("t.evl");
}
