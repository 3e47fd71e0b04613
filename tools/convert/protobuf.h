/* Writes the fields of a protocol buffer. */
#ifndef EVLOG_TOOLS_CONVERT_PROTOBUF_H
#define EVLOG_TOOLS_CONVERT_PROTOBUF_H

#include "base/buffer.h"

#include <stdint.h>

/* Any integer type but the signed (zigzag) and fixed ones; also a bool or an enum. */
void protobuf_number(struct buffer *buffer, unsigned field, uint64_t value);
void protobuf_fixed64(struct buffer *buffer, unsigned field, uint64_t value);
void protobuf_double(struct buffer *buffer, unsigned field, double value);

/* Untrusted bytes, made valid UTF-8. */
void protobuf_string(struct buffer *buffer, unsigned field, const void *text, size_t size);

/* What is appended between the two is the field's message or string. */
size_t protobuf_begin(struct buffer *buffer, unsigned field);
void protobuf_end(struct buffer *buffer, size_t begun);

#endif
