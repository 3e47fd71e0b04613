/* CRC-32C, which covers every byte of a trace. */
#ifndef EVLOG_FORMAT_CHECKSUM_H
#define EVLOG_FORMAT_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

/* `before` is 0, or the checksum of the bytes before these. */
uint32_t evlog_checksum(uint32_t before, const void *data, size_t size);
uint32_t evlog_checksum_portable(uint32_t before, const void *data, size_t size);

#endif
