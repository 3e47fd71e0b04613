/* What the steps of decoding share. All bytes that they read are untrusted. */
#ifndef EVLOG_FORMAT_DECODER_H
#define EVLOG_FORMAT_DECODER_H

#include "format/decode/times.h"
#include "format/decode/values.h"

#include <zstd.h>

/* Neighbouring rows count in separate places, so that none waits for the one before. */
#define TALLIES 4

/* What a preamble says about one block of its record. */
struct decoded_member {
    uint32_t first_row;
    uint32_t row_count;
    uint32_t first_phase;
    uint32_t open_count;
    uint64_t tick; /* from version 2 on, less what the anchors give for its first time */
    struct span thread_name;
    int64_t seen_cpu_ns;
    int64_t run_delay_ns;
    int64_t after_ns;
    struct loss_totals losses[LOSS_REASONS];
};

/* The arrays of a block, while they can still be written. */
struct arrays {
    int64_t *times;
    struct block_shape *shapes;
    struct block_name *names;
    struct block_phase *phases;
    uint32_t *sizes;
    uint16_t *row_shapes;
    uint8_t *texts; /* what its spans point into */
    uint8_t *payloads;
};

/* The latest record of several blocks, with all their rows as if they were one block's. */
struct shared_record {
    uint8_t *body; /* as stored, to know it again */
    size_t body_size;
    size_t capacity;
    uint32_t body_checksum;
    uint32_t unpacked_size;
    struct block all;
    struct span payloads[BLOCK_MAX_ROWS]; /* by row */

    /* For the block that is being cut out. The first two are zero between blocks. */
    uint16_t shape_numbers[BLOCK_MAX_ROWS];
    uint16_t name_numbers[BLOCK_MAX_NAMES + 1];
    uint16_t used_names[BLOCK_MAX_NAMES + 1];
    struct shape_share {
        uint16_t shape;
        bool sizes_vary;
        uint32_t size;
        uint32_t count;
        uint32_t bytes;
        uint32_t *sizes;
        uint8_t *payloads;
    } shares[BLOCK_MAX_ROWS];
};

struct block_decoder {
    ZSTD_DCtx *zstd;
    uint8_t *unpacked; /* the body, and after it UNPACKED_ROOM */
    size_t capacity;

    size_t member_count;
    struct decoded_member members[RECORD_MAX_BLOCKS];
    struct row_clock clock;
    size_t section_sizes[SECTIONS];
    uint8_t forms[BLOCK_MAX_ROWS];
    uint16_t tallies[UINT16_MAX + 1][TALLIES]; /* by shape */
    uint32_t counts[BLOCK_MAX_ROWS];           /* the same, summed */

    struct value_reader values;
    uint64_t keys[BLOCK_MAX_ROWS / 2]; /* by shape */
    struct key_place key_places[BLOCK_MAX_ROWS];
    /* The columns of one shape. Each value but a rest takes at least a byte of the rows. */
    uint64_t columns[BLOCK_MAX_ROW_BYTES + BLOCK_MAX_ROWS + PLANE_SLACK];

    struct shared_record shared;
};

/* Makes room for the counts that `block` has, and for `text_bytes`. Returns false without memory.
 */
bool evlog_block_allocate(struct block *block, struct arrays *arrays, size_t text_bytes);

/* Reads what follows the counts of a preamble. A broken rule shows as a failed cursor. */
void evlog_preamble_take(struct cursor *cursor, struct block_decoder *decoder, struct block *block,
                         const struct arrays *arrays);
void evlog_preamble_take_version_1(struct cursor *cursor, struct block_decoder *decoder,
                                   struct block *block, const struct arrays *arrays);

/* Each reads the rows' shapes, deltas and payloads. Returns false if they break a rule. */
bool evlog_columns_take(struct cursor *cursor, struct block_decoder *decoder,
                        const struct block *block, struct arrays *arrays);
bool evlog_columns_take_version_1(struct cursor *cursor, struct block_decoder *decoder,
                                  const struct block *block, struct arrays *arrays);

/* The parts that both versions have. The last also fills `decoder->counts`. */
int64_t evlog_figure_take(struct cursor *cursor);
void evlog_anchors_take(struct cursor *cursor, struct block_decoder *decoder, struct block *block);
size_t evlog_losses_take(struct cursor *cursor, struct decoded_member *member);
void evlog_open_phases_take(struct cursor *cursor, const struct block *block,
                            const struct arrays *arrays);
bool evlog_row_planes_take(struct cursor *planes, struct block_decoder *decoder,
                           const struct block *block, const struct arrays *arrays);

/* Finds each row's payload, once `shared->all` has been decoded. */
void evlog_shared_index(struct shared_record *shared);

/* Copies one member's rows, and only the names and shapes that it uses. False without memory. */
bool evlog_shared_cut(struct shared_record *shared, const struct decoded_member *member,
                      struct block *block, struct arrays *arrays);

#endif
