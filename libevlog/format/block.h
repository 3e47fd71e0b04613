/* Turns a stream's rows into a block of columns, and back. */
#ifndef EVLOG_FORMAT_BLOCK_H
#define EVLOG_FORMAT_BLOCK_H

#include "format/anchor.h"
#include "format/record.h"
#include "format/row.h"
#include "format/stack_table.h"

#define BLOCK_MAX_ROW_BYTES (256 << 10)
#define BLOCK_MAX_ROWS (BLOCK_MAX_ROW_BYTES / ROW_HEAD_SIZE)
#define BLOCK_MAX_UNPACKED (32 << 20)

/* A phase that is open before the first of some rows takes this: u64 tick, u32 name, u32 zero. */
#define OPEN_PHASE_SIZE 16

/* The begin of a phase that has had a loss inside it. */
#define UNKNOWN_TICK UINT64_MAX

struct block_name {
    struct span text;   /* has no NUL */
    struct span layout; /* empty if the name has none */
    struct span file;   /* the source file of the call, or empty; has no NUL */
    uint32_t line;      /* 0 if not known */
    uint8_t level;      /* at most MAX_LOG_LEVEL; 0 for none */
};

/*
 * Running totals of a stream's losses for one reason. A reader reports each rise over the highest
 * total that it has seen, here or in a ROW_LOSS, so a total that is stated twice counts once.
 */
struct loss_totals {
    uint64_t reported; /* by the stream's earlier blocks */
    uint64_t before;   /* at the block's first time, before its rows */
    uint64_t after;    /* after its rows */
};

/*
 * What to encode. The bytes of the rows, the open phases, the anchors and the names may be
 * untrusted, and may even change meanwhile.
 */
struct block_input {
    uint64_t trace_id;
    struct block_info
        info; /* pid, tid, stream, start, end and BLOCK_LAST; the rest is worked out */

    /* The state before the first of `rows`. */
    uint64_t tick;
    struct span thread_name;
    struct span open_phases; /* outermost first */

    struct span rows; /* at most BLOCK_MAX_ROW_BYTES */
    size_t skip;      /* bytes at the start of `rows` that only bring the state up to date */

    const struct anchor *anchors;
    size_t anchor_count;
    int64_t start_date_ns; /* the date of time 0, by the latest reading; -1 if not known */
    uint16_t grain;        /* fewer ticks than this are noise, and may be rounded away */

    struct loss_totals losses[LOSS_REASONS];
    uint64_t before_tick; /* when the losses before and after the rows began */
    uint64_t after_tick;

    /* If not 0: the thread was still there at this tick, with this CPU clock or else -1. */
    uint64_t seen_tick;
    int64_t seen_cpu_ns;

    /* How long the thread has waited for a core since the trace began, or 0 if not known. */
    int64_t run_delay_ns;

    /* Gives the name of an id, or returns false if there is none. */
    bool (*find_name)(void *context, uint32_t id, struct block_name *name);
    void *context;

    /* The same for a frame. If it is NULL, the record has no stacks. */
    bool (*find_frame)(void *context, uint32_t id, struct block_frame *frame);
};

/* What a record refers to, so that the code among it can be named. */
struct record_references {
    struct span stack_table;
    const struct block_name *names;
    size_t name_count;
};

struct block_output {
    struct span record;     /* header and body; valid until the encoder's next use */
    struct block_info info; /* as in the header */
    uint32_t events;
    uint64_t loss_totals[LOSS_REASONS];  /* the highest that the block states */
    struct record_references references; /* valid where, and for as long as, `record` is */
};

/*
 * An encoder takes its memory from mmap alone, so it works while the host's allocator is locked.
 * That starts at about half a MiB and grows with the largest record that it has been given.
 */
struct block_encoder;

/* `level` is zstd's. Returns NULL if there is no memory. */
struct block_encoder *evlog_encoder_new(int level);
void evlog_encoder_free(struct block_encoder *encoder);

/* Sets zstd's level for the blocks from now on. It costs nothing, and may be negative. */
void evlog_encoder_set_level(struct block_encoder *encoder, int level);

/* Returns 0, -EBADMSG for malformed rows, or -ENOMEM. */
int evlog_block_encode(struct block_encoder *encoder, const struct block_input *input,
                       struct block_output *output);

/*
 * Encodes as many of the first inputs as fit one record, and returns how many that is. They share
 * its names and its compression, and the anchors, date, grain and find_name of the first. Several
 * may be of one stream, in their order. The record is in `outputs[0]`, and each input that was
 * taken has the rest of its own output. An error, as above, is that of the first input alone.
 */
int evlog_block_encode_shared(struct block_encoder *encoder, const struct block_input *inputs,
                              size_t count, struct block_output *outputs);

/* The rows of a block that have one kind and one name. */
struct block_shape {
    uint32_t kind; /* enum row_kind, or one that a later version added */
    uint32_t name; /* an index into the block's names; 0 is no name */
    uint32_t count;
    uint32_t size;           /* of each payload, unless `sizes` is set */
    const uint32_t *sizes;   /* of each payload in turn, or NULL */
    const uint8_t *payloads; /* one after another, with no padding; 8 more bytes may be read */
};

struct block_phase {
    uint32_t name;
    int64_t begin_ns; /* -1 if it has had a loss inside it */
};

/*
 * A decoded block. Indexes are in range, times do not fall and lie within the header's, and rows of
 * known kinds have payloads at least as long as their kinds need.
 */
struct block {
    uint32_t row_count;
    uint32_t row_bytes; /* so the first row's position is the header's `end` less this */
    const uint16_t *row_shapes;
    const int64_t *row_times;

    const struct block_shape *shapes;
    uint32_t shape_count;
    const struct block_name *names; /* names[0] is empty */
    uint32_t name_count;            /* with names[0] */
    const struct block_phase *open_phases;
    uint32_t open_count;

    struct span stack_table; /* for evlog_stack_table_take() */
    struct span thread_name;
    int64_t start_date_ns;
    struct loss_totals losses[LOSS_REASONS];
    int64_t after_ns;     /* the time of the losses after the rows */
    int64_t seen_cpu_ns;  /* the thread's CPU clock at the header's last time, or -1 */
    int64_t run_delay_ns; /* as in struct block_input, at about the same time */

    void *memory; /* holds all of the above; reused by the next decode into this block */
    size_t capacity;
};

struct block_decoder;

/* Returns NULL if there is no memory. */
struct block_decoder *evlog_decoder_new(void);
void evlog_decoder_free(struct block_decoder *decoder);

/*
 * Checks a block record's body against its checksum and decodes it into `block`, which is zeroed or
 * has been decoded into before. Returns 0, -EBADMSG or -ENOMEM.
 */
int evlog_block_decode(struct block_decoder *decoder, const struct record *record,
                       const uint8_t *body, struct block *block);

/*
 * The same, but much faster: the block gets the names, and the kinds and names of the shapes, of
 * all the blocks of its record, and none of their rows.
 */
int evlog_block_decode_names(struct block_decoder *decoder, const struct record *record,
                             const uint8_t *body, struct block *block);
void evlog_block_release(struct block *block);

#endif
