#include "format/record.h"

#include "format/block.h"

#include <errno.h>

#define SKIPPABLE_MAGIC "\x5e\x2a\x4d\x18"
#define SKIPPABLE_HEAD_SIZE 8
#define CHECKSUM_OFFSET 16
#define CHECKSUM_END 20

static uint32_t header_checksum(const uint8_t *header, size_t size)
{
    return evlog_checksum(evlog_checksum(0, header, CHECKSUM_OFFSET), header + CHECKSUM_END,
                          size - CHECKSUM_END);
}

/* Whether the bytes from `offset` on, as far as there are any, are the expected ones. */
static bool agrees(struct span bytes, size_t offset, const char *expected, size_t size)
{
    if (bytes.size <= offset)
        return true;
    return !memcmp(bytes.data + offset, expected,
                   size < bytes.size - offset ? size : bytes.size - offset);
}

static int64_t take_time(struct cursor *cursor, int64_t least, int64_t most)
{
    int64_t ns = (int64_t)take_fixed(cursor, 8);

    return ns >= least && ns <= most ? ns : (int64_t)cursor_fail(cursor);
}

static void take_trace(struct cursor *cursor, uint8_t version, struct trace_info *trace)
{
    trace->pid = (uint32_t)take_fixed(cursor, 4);
    trace->part = (uint32_t)take_fixed(cursor, 4);
    trace->clock = (uint8_t)take_fixed(cursor, 1);
    trace->flags = (uint8_t)take_fixed(cursor, 1);
    trace->ending = (uint8_t)take_fixed(cursor, 1);
    trace->start_monotonic_ns = take_time(cursor, -1, MAX_TIME_NS);
    trace->start_date_ns = take_time(cursor, -1, MAX_DATE_NS);
    trace->process_start = take_fixed(cursor, 8);
    store64(trace->boot_id, take_fixed(cursor, 8));
    store64(trace->boot_id + 8, take_fixed(cursor, 8));
    trace->end_ns = take_time(cursor, -1, MAX_TIME_NS);
    trace->cpu_ns = take_time(cursor, -1, MAX_TIME_NS);
    trace->program = take_string(cursor, 255);
    trace->host = take_string(cursor, 255);
    trace->live_path = take_string(cursor, 4096);
    if (version >= 2 && cursor_left(cursor) >= 12) {
        trace->series_id = take_fixed(cursor, 8);
        trace->series_part = (uint32_t)take_fixed(cursor, 4);
    }
}

static uint8_t *put_trace(uint8_t *to, const struct trace_info *trace)
{
    to = put_fixed(to, trace->pid, 4);
    to = put_fixed(to, trace->part, 4);
    to = put_fixed(to, trace->clock, 1);
    to = put_fixed(to, trace->flags, 1);
    to = put_fixed(to, trace->ending, 1);
    to = put_fixed(to, (uint64_t)trace->start_monotonic_ns, 8);
    to = put_fixed(to, (uint64_t)trace->start_date_ns, 8);
    to = put_fixed(to, trace->process_start, 8);
    to = put_bytes(to, trace->boot_id, sizeof trace->boot_id);
    to = put_fixed(to, (uint64_t)trace->end_ns, 8);
    to = put_fixed(to, (uint64_t)trace->cpu_ns, 8);
    to = put_string(to, trace->program);
    to = put_string(to, trace->host);
    to = put_string(to, trace->live_path);
    to = put_fixed(to, trace->series_id, 8);
    return put_fixed(to, trace->series_part, 4);
}

static void take_block(struct cursor *cursor, struct block_info *block)
{
    block->pid = (uint32_t)take_fixed(cursor, 4);
    block->tid = (uint32_t)take_fixed(cursor, 4);
    block->stream = take_fixed(cursor, 8);
    block->start = take_fixed(cursor, 8);
    block->end = take_fixed(cursor, 8);
    block->first_ns = take_time(cursor, 0, MAX_TIME_NS);
    block->last_ns = take_time(cursor, block->first_ns, MAX_TIME_NS);
    block->unpacked_size = (uint32_t)take_fixed(cursor, 4);
    block->flags = (uint32_t)take_fixed(cursor, 4);
    if (block->start > block->end || block->unpacked_size > BLOCK_MAX_UNPACKED)
        cursor_fail(cursor);
}

static uint8_t *put_block(uint8_t *to, const struct block_info *block)
{
    to = put_fixed(to, block->pid, 4);
    to = put_fixed(to, block->tid, 4);
    to = put_fixed(to, block->stream, 8);
    to = put_fixed(to, block->start, 8);
    to = put_fixed(to, block->end, 8);
    to = put_fixed(to, (uint64_t)block->first_ns, 8);
    to = put_fixed(to, (uint64_t)block->last_ns, 8);
    to = put_fixed(to, block->unpacked_size, 4);
    return put_fixed(to, block->flags, 4);
}

static void take_shared(struct cursor *cursor, struct record *record)
{
    struct block_walk walk = {0};

    record->shared.pid = (uint32_t)take_at_most(cursor, UINT32_MAX);
    record->shared.unpacked_size = (uint32_t)take_at_most(cursor, BLOCK_MAX_UNPACKED);
    record->shared.count = (uint32_t)take_at_most(cursor, RECORD_MAX_BLOCKS);
    record->shared.list = (struct span){cursor->at, cursor_left(cursor)};
    while (evlog_record_next_block(record, &walk))
        continue;
    if (!walk.taken || walk.taken < record->shared.count || record->version < 2)
        cursor_fail(cursor);
    record->shared.list.size = walk.offset;
}

static uint8_t *put_shared(uint8_t *to, const struct shared_info *shared)
{
    to = put_varint(put_varint(to, shared->pid), shared->unpacked_size);
    return put_bytes(put_varint(to, shared->count), shared->list.data, shared->list.size);
}

static void take_switch(struct cursor *cursor, struct switch_info *switched)
{
    switched->time_ns = take_time(cursor, 0, MAX_TIME_NS);
    switched->is_paused = take_fixed(cursor, 1) & 1;
    switched->log_level = (uint8_t)take_fixed(cursor, 1);
    switched->list = take_string(cursor, RECORD_MAX_HEADER);
}

static uint8_t *put_switch(uint8_t *to, const struct switch_info *switched)
{
    to = put_fixed(to, (uint64_t)switched->time_ns, 8);
    to = put_fixed(to, switched->is_paused, 1);
    return put_string(put_fixed(to, switched->log_level, 1), switched->list);
}

/* A record has the version in which its type last changed. */
static uint8_t latest_version(uint8_t type)
{
    return type == RECORD_ALIAS ? 1 : FORMAT_VERSION;
}

static int take_fields(struct cursor *cursor, struct record *record)
{
    record->version = (uint8_t)take_fixed(cursor, 1);
    record->type = (uint8_t)take_fixed(cursor, 1);
    record->flags = (uint16_t)take_fixed(cursor, 2);
    record->trace_id = take_fixed(cursor, 8);
    record->body_size = (uint32_t)take_fixed(cursor, 4);
    record->body_checksum = (uint32_t)take_fixed(cursor, 4);
    if (record->version > latest_version(record->type))
        return -EPROTONOSUPPORT;

    if (record->type == RECORD_START || record->type == RECORD_END) {
        take_trace(cursor, record->version, &record->trace);
    } else if (record->type == RECORD_BLOCK) {
        take_block(cursor, &record->block);
        record->block.version = record->version;
    } else if (record->type == RECORD_SHARED) {
        take_shared(cursor, record);
    } else if (record->type == RECORD_ALIAS) {
        record->alias.from = take_string(cursor, MAX_NAME_SIZE);
        record->alias.to = take_string(cursor, MAX_NAME_SIZE);
    } else if (record_is_symbols(record)) {
        record->symbols.unpacked_size = (uint32_t)take_at_most(cursor, MAX_SYMBOLS_UNPACKED);
        record->symbols.build_id = take_string(cursor, 2 * (size_t)MAX_BUILD_ID_SIZE);
    } else if (record->type == RECORD_SWITCH) {
        take_switch(cursor, &record->switched);
    } else if (record->flags & RECORD_REQUIRED) {
        return -EPROTONOSUPPORT;
    }
    return cursor->failed || !record->version || record->body_size > RECORD_MAX_BODY ? -EBADMSG : 0;
}

int evlog_record_parse(struct record *record, struct span bytes)
{
    *record = (struct record){.header_size = RECORD_MIN_HEADER};
    if (!agrees(bytes, 0, SKIPPABLE_MAGIC, 4) ||
        !agrees(bytes, RECORD_MARKER_OFFSET, RECORD_MARKER, RECORD_MARKER_SIZE))
        return -EBADMSG;
    if (bytes.size < SKIPPABLE_HEAD_SIZE)
        return -EAGAIN;

    size_t size = SKIPPABLE_HEAD_SIZE + (size_t)load32(bytes.data + 4);
    if (size < RECORD_MIN_HEADER || size > RECORD_MAX_HEADER)
        return -EBADMSG;
    record->header_size = (uint32_t)size;
    if (bytes.size < size)
        return -EAGAIN;
    if (load32(bytes.data + CHECKSUM_OFFSET) != header_checksum(bytes.data, size))
        return -EBADMSG;

    struct cursor fields = {bytes.data + CHECKSUM_END, bytes.data + size, false};
    return take_fields(&fields, record);
}

size_t evlog_record_put(uint8_t *to, const struct record *record)
{
    /* A block that is copied from an older trace keeps its body, and so its version. */
    bool is_copy = record->type == RECORD_BLOCK && record->block.version;
    uint8_t version = is_copy ? record->block.version : latest_version(record->type);
    uint8_t *at = put_fixed(to + CHECKSUM_END, version, 1);

    at = put_fixed(at, record->type, 1);
    at = put_fixed(at, record->flags, 2);
    at = put_fixed(at, record->trace_id, 8);
    at = put_fixed(at, record->body_size, 4);
    at = put_fixed(at, record->body_checksum, 4);
    if (record->type == RECORD_START || record->type == RECORD_END)
        at = put_trace(at, &record->trace);
    else if (record->type == RECORD_BLOCK)
        at = put_block(at, &record->block);
    else if (record->type == RECORD_SHARED)
        at = put_shared(at, &record->shared);
    else if (record->type == RECORD_SWITCH)
        at = put_switch(at, &record->switched);
    else if (record->type == RECORD_ALIAS)
        at = put_string(put_string(at, record->alias.from), record->alias.to);
    else if (record->type == RECORD_SYMBOLS)
        at = put_string(put_varint(at, record->symbols.unpacked_size), record->symbols.build_id);

    size_t size = (size_t)(at - to);
    put_fixed(put_bytes(to, SKIPPABLE_MAGIC, 4), size - SKIPPABLE_HEAD_SIZE, 4);
    put_bytes(to + RECORD_MARKER_OFFSET, RECORD_MARKER, RECORD_MARKER_SIZE);
    store32(to + CHECKSUM_OFFSET, header_checksum(to, size));
    return size;
}
