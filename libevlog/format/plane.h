/*
 * A plane is one byte position of a column of values. Split like this, a field of any width shows
 * as planes that are constant, nearly so, slowly rising or narrow, with no need to know its type.
 */
#ifndef EVLOG_FORMAT_PLANE_H
#define EVLOG_FORMAT_PLANE_H

#include "base/bytes.h"

/* Arrays of plane bytes and of values have this much room after their last item. */
#define PLANE_SLACK 32

/* The most that a plane of `count` bytes takes when put. */
#define PLANE_BOUND(count) ((size_t)(count) + PLANE_SLACK + 16)

/* Copies byte `index` of each value into `plane`. A value has 2, 4 or 8 bytes. */
void evlog_plane_split(uint8_t *plane, const void *values, size_t count, size_t value_size,
                       size_t index);
void evlog_plane_split_portable(uint8_t *plane, const void *values, size_t count, size_t value_size,
                                size_t index);

/*
 * Writes a plane in the form that suits it. `scratch` has room for 2 * PLANE_BOUND(count). Sets
 * `has_runs` if what it wrote seems to repeat itself. Only a quantity may be stored as differences,
 * which would break the long repeats of a sequence of labels into short ones.
 */
uint8_t *evlog_plane_put(uint8_t *to, const uint8_t *plane, size_t count, bool is_quantity,
                         uint8_t *scratch, bool *has_runs);

uint8_t *evlog_plane_put_constant(uint8_t *to, uint8_t value);

/* Reads a plane. Returns its one value, with `plane` left as it was, or -1 if it varies. */
int evlog_plane_take(struct cursor *cursor, uint8_t *plane, size_t count);

#endif
