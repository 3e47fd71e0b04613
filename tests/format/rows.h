/* Rows and names to encode, and the check that a block holds them. */
#ifndef EVLOG_TESTS_FORMAT_ROWS_H
#define EVLOG_TESTS_FORMAT_ROWS_H

#include "format/block.h"

#define NAME_COUNT (BLOCK_MAX_ROWS + 1)

extern uint8_t rows[BLOCK_MAX_ROW_BYTES];
extern size_t rows_size;

/* By id. One that a test has not set is called "n" and its id. */
extern struct block_name names[NAME_COUNT];

extern uint64_t seed;
uint64_t below(uint64_t limit);

/* Forgets the rows, the names and the seed. */
void reset_rows(void);

/* Returns false if there is no room. */
bool add_row(enum row_kind kind, uint32_t name, uint64_t delta, const void *payload, size_t size);

/* Of all the rows, from tick 1000. A tick is a nanosecond. */
struct block_input input_of_rows(void);

/* Encodes and decodes a block. Returns the size of its record. */
size_t round_trip(const struct block_input *input, struct block *block);

/* The block's times may be up to `tolerance` early. */
void expect_rows_of(const struct block_input *input, const struct block *block, int64_t tolerance);

#endif
