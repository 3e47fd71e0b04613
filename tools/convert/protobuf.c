#include "convert/protobuf.h"

#include "common/escape.h"
#include "common/number.h"

enum wire_type {
    WIRE_VARINT,
    WIRE_FIXED64,
    WIRE_SIZED
};

static void append_field(struct buffer *buffer, unsigned field, enum wire_type type, uint64_t value)
{
    uint8_t *to = (uint8_t *)buffer_reserve(buffer, 2 * VARINT_MAX_SIZE);

    if (!to)
        return;
    to = put_varint(to, field << 3 | type);
    to = type == WIRE_FIXED64 ? put_fixed(to, value, sizeof value) : put_varint(to, value);
    buffer_advance(buffer, (char *)to);
}

void protobuf_number(struct buffer *buffer, unsigned field, uint64_t value)
{
    append_field(buffer, field, WIRE_VARINT, value);
}

void protobuf_fixed64(struct buffer *buffer, unsigned field, uint64_t value)
{
    append_field(buffer, field, WIRE_FIXED64, value);
}

void protobuf_double(struct buffer *buffer, unsigned field, double value)
{
    append_field(buffer, field, WIRE_FIXED64, load64(&value));
}

void protobuf_string(struct buffer *buffer, unsigned field, const void *text, size_t size)
{
    size_t begun = protobuf_begin(buffer, field);

    append_escaped(buffer, ESCAPE_UTF8, text, size);
    protobuf_end(buffer, begun);
}

/* Leaves one byte for the size, which is enough for most. */
size_t protobuf_begin(struct buffer *buffer, unsigned field)
{
    append_field(buffer, field, WIRE_SIZED, 0);
    return buffer->size;
}

void protobuf_end(struct buffer *buffer, size_t begun)
{
    size_t size = buffer->size - begun;
    uint8_t varint[VARINT_MAX_SIZE];
    size_t extra = (size_t)(put_varint(varint, size) - varint) - 1;

    if (buffer->failed || (extra && !evlog_buffer_extend(buffer, extra)))
        return;
    if (extra)
        memmove(buffer->data + begun + extra, buffer->data + begun, size);
    memcpy(buffer->data + begun - 1, varint, extra + 1);
}
