/* Stores the bytes of a plane in 0, 1, 2 or 4 bits each, with patches for those that need more. */
#ifndef EVLOG_FORMAT_PLANE_PACKING_H
#define EVLOG_FORMAT_PLANE_PACKING_H

#include "format/plane.h"

static inline size_t packed_size(size_t count, unsigned bits)
{
    return (count + 7) / 8 * bits;
}

/*
 * Writes each byte less `base`, and then the patches. Returns NULL if there are so many of those
 * that packing does not pay. `to` and `scratch` have room for the plane's PLANE_BOUND.
 */
uint8_t *evlog_plane_pack(uint8_t *to, struct span plane, uint8_t base, unsigned bits,
                          uint8_t *scratch);

/* Reverses only the packing, which may also be one of 8 bits. */
void evlog_plane_unpack(uint8_t *plane, const uint8_t *packed, size_t count, unsigned bits);

#endif
