#include "format/columns.h"

#include "base/hash.h"

/* Fewer payloads, or longer ones, do not repay the planes' own headers. */
#define PLANES_LEAST_COUNT 16
#define PLANES_MOST_SIZE 256

#define SAMPLES 32

/* Payloads that are looked at together, so that they stay in the first-level cache. */
#define TILE 128

/*
 * Whether payloads are drawn from a few values that differ in many bytes, like fixed-size strings.
 * Each plane would pay for the same choice again, whereas zstd pays for a whole repeat once.
 */
static bool repeats_whole(const struct table *table, const struct table_shape *shape)
{
    const uint8_t *first = table_payload(table, shape, 0).data;
    size_t count = shape->count < SAMPLES ? shape->count : SAMPLES, repeats = 0, most_changed = 0;
    uint64_t hashes[SAMPLES];

    for (size_t i = 0; i < count; i++) {
        const uint8_t *payload = table_payload(table, shape, i * (shape->count / count)).data;
        size_t earlier = 0, changed = 0;

        hashes[i] = hash_bytes(payload, shape->size);
        while (hashes[earlier] != hashes[i])
            earlier++;
        repeats += earlier < i;
        for (size_t at = 0; earlier == i && at < shape->size; at++)
            changed += payload[at] != first[at];
        most_changed = changed > most_changed ? changed : most_changed;
    }
    return repeats > count / 4 && most_changed > 6;
}

void evlog_columns_choose(struct table *table)
{
    for (struct table_shape *shape = table->shapes; shape < table->shapes + table->shape_count;
         shape++)
        if (shape->form == FORM_WHOLE && shape->count >= PLANES_LEAST_COUNT &&
            shape->size <= PLANES_MOST_SIZE && !repeats_whole(table, shape))
            shape->form = FORM_PLANES;
}

struct values {
    const void *data;
    size_t count;
    size_t size;      /* of each */
    uint64_t first;   /* gives the bytes that do not vary */
    uint64_t varying; /* has a bit set in each byte that may */
};

static void put_planes(struct body *body, struct values values, size_t plane_count,
                       struct column_scratch *scratch)
{
    for (size_t i = 0; i < plane_count; i++) {
        if (values.varying >> 8 * i & 0xff) {
            evlog_plane_split(scratch->plane, values.data, values.count, values.size, i);
            body->at = evlog_plane_put(body->at, scratch->plane, values.count, scratch->packing);
            evlog_body_cut(body);
        } else {
            body->at = evlog_plane_put_constant(body->at, (uint8_t)(values.first >> 8 * i));
        }
    }
}

static void put_payload_planes(struct body *body, const struct table *table,
                               const struct table_shape *shape, struct column_scratch *scratch)
{
    const uint32_t *offsets = table->payloads + shape->first;
    const size_t count = shape->count, word_count = (shape->size + 7) / 8;
    uint64_t varying[PLANES_MOST_SIZE / 8] = {0};

    for (size_t tile = 0; tile < count; tile += TILE) {
        for (size_t word = 0; word < word_count; word++) {
            const uint8_t *column = table->rows + 8 * word;
            const size_t end = tile + TILE < count ? tile + TILE : count;
            uint64_t first = load64(column + offsets[0]), changes = varying[word];
            uint64_t *words = scratch->words + word * count;

#pragma GCC unroll 4
            for (size_t i = tile; i < end; i++)
                changes |= (words[i] = load64(column + offsets[i])) ^ first;
            varying[word] = changes;
        }
    }
    for (size_t word = 0; word < word_count; word++) {
        const uint64_t *words = scratch->words + word * count;

        put_planes(body, (struct values){words, count, 8, words[0], varying[word]},
                   word + 1 < word_count ? 8 : shape->size - 8 * word, scratch);
    }
}

static void put_sizes(struct body *body, const struct table *table, const struct table_shape *shape,
                      struct column_scratch *scratch)
{
    struct values sizes = {scratch->words, shape->count, 8, shape->size, 0};

    for (size_t i = 0; i < shape->count; i++) {
        scratch->words[i] = table_payload(table, shape, i).size;
        sizes.varying |= scratch->words[i] ^ sizes.first;
    }
    put_planes(body, sizes, SIZE_PLANES, scratch);
}

static void put_whole_payloads(struct body *body, const struct table *table,
                               const struct table_shape *shape)
{
    uint8_t *to = body->at;

    for (size_t i = 0; i < shape->count; i++) {
        struct span payload = table_payload(table, shape, i);

        to = put_bytes(to, payload.data, payload.size);
    }
    body->at = to;
    evlog_body_cut(body);
}

void evlog_columns_put(struct body *body, const struct table *table, struct column_scratch *scratch)
{
    struct values shapes = {table->row_shapes, table->row_count, 2, 0, table->shape_count - 1};
    struct values deltas = {table->deltas, table->row_count, 4, 0, table->delta_bits};

    shapes.varying |= shapes.varying >> 8;
    put_planes(body, shapes, 2, scratch);
    put_planes(body, deltas, DELTA_PLANES, scratch);
    for (const struct table_shape *shape = table->shapes;
         shape < table->shapes + table->shape_count; shape++) {
        if (shape->form == FORM_SIZED)
            put_sizes(body, table, shape, scratch);
        if (shape->form == FORM_PLANES)
            put_payload_planes(body, table, shape, scratch);
        else
            put_whole_payloads(body, table, shape);
    }
}
