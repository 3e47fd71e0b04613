/* The hash function of every table in memory. No file holds its values. */
#ifndef EVLOG_FORMAT_HASH_H
#define EVLOG_FORMAT_HASH_H

#include "base/bytes.h"

__extension__ typedef unsigned __int128 uint128;

static inline uint64_t hash_pair(uint64_t first, uint64_t second)
{
    uint128 product = (uint128)(first ^ 0x9e3779b97f4a7c15) * (second ^ 0xd1b54a32d192ed03);

    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_bytes(const void *data, size_t size)
{
    const uint8_t *bytes = data;
    uint64_t hash = size;

    if (size >= 8) {
        for (size_t i = 0; i + 8 < size; i += 8)
            hash = hash_pair(load64(bytes + i), hash);
        return hash_pair(load64(bytes + size - 8), hash);
    }
    if (size >= 4)
        return hash_pair(load32(bytes) | (uint64_t)load32(bytes + size - 4) << 32, hash);
    if (size)
        return hash_pair((uint64_t)(bytes[0] | bytes[size / 2] << 8 | bytes[size - 1] << 16), hash);
    return 0;
}

#endif
