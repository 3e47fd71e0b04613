#include "reader/blocks/decoded_block.h"

#include <stdlib.h>

/*
 * Blocks that wait for their turn stay whole while all of them take less memory than the first
 * figure. Past that they are cut into slices, so that all of them stay under the second.
 */
#define WHOLE_WEIGHT ((size_t)16 << 20)
#define SLICED_WEIGHT ((size_t)48 << 20)
#define LEAST_SLICE 1024
#define MAX_DOUBLINGS 12

#define MAX_SPARES 20
#define MAX_SPARE_CAPACITY (1 << 20)

#define ROW_WEIGHT (sizeof(int64_t) + sizeof(uint16_t) + sizeof(uint32_t))

struct decoded_block *evlog_decoded_new(struct block_pool *pool)
{
    struct decoded_block *decoded = pool->spare;

    if (decoded) {
        pool->spare = decoded->next;
        pool->spare_count--;
    } else if (!(decoded = calloc(1, sizeof *decoded))) {
        evlog_fail_memory(pool->context);
    }
    return decoded;
}

static enum action action_of(const struct block_shape *shape)
{
    const struct kind *kind = kind_of(shape->kind);
    bool has_payload = shape->size || shape->sizes;

    if (shape->kind == ROW_BEGIN)
        return has_payload ? ACTION_BEGIN_WITH : ACTION_BEGIN;
    if (shape->kind == ROW_END && !has_payload)
        return ACTION_END;
    if (!kind_is_emitted(shape->kind) || kind->opens || kind->opener)
        return ACTION_OTHER;
    return kind->value == VALUE_NONE ? ACTION_PLAIN : ACTION_VALUE;
}

static enum action search_texts(struct text_search *search, const struct block_shape *shape,
                                const struct evlog_name *format)
{
    enum word_place place = evlog_text_search_place(search, format);
    struct span payloads = {shape->payloads, shape->sizes ? 0 : (size_t)shape->size * shape->count};

    if (place != WORD_IN_PAYLOADS)
        return place == WORD_IN_FORMAT ? ACTION_PLAIN : ACTION_SEARCH;
    for (uint32_t i = 0; shape->sizes && i < shape->count; i++)
        payloads.size += shape->sizes[i];
    return evlog_text_search_finds(search, payloads) ? ACTION_SEARCH : ACTION_SKIP;
}

const struct evlog_name *evlog_name_shown(struct block_pool *pool, const struct trace *trace,
                                          const struct evlog_name *name)
{
    const struct map_entry *alias = name && trace->has_aliases
                                        ? map_find(&pool->catalog->aliases, trace->id, name->index)
                                        : NULL;

    if (alias)
        return evlog_names_get_like(pool->names, name, name_text(alias->pointer));
    return name ? evlog_code_name_shown(pool->catalog->code, pool->names, name) : NULL;
}

static bool weigh(struct block_pool *pool, struct decoded_block *decoded, size_t weight)
{
    decoded->weight = sizeof *decoded + weight;
    pool->weight += decoded->weight;
    pool->count++;
    return evlog_charge(pool->context, decoded->weight);
}

bool evlog_decoded_prepare(struct block_pool *pool, struct decoded_block *decoded,
                           const struct trace *trace, int64_t floor_ns)
{
    const struct block *block = &decoded->block;
    size_t shapes_size = block->shape_count * sizeof(struct shape);

    if (!buffer_reserve(&decoded->table, shapes_size + block->name_count * sizeof(void *)) ||
        !evlog_frames_find(&pool->frame_finder, pool->catalog->code, &decoded->block)) {
        evlog_fail_memory(pool->context);
        return false;
    }
    decoded->shapes = BUFFER_ITEMS(&decoded->table, struct shape);
    decoded->names = (const struct evlog_name **)(decoded->shapes + block->shape_count);
    decoded->names[0] = pool->names->empty;
    for (uint32_t i = 1; i < block->name_count; i++) {
        decoded->names[i] =
            evlog_name_shown(pool, trace, evlog_names_get_placed(pool->names, block->names[i]));
        if (!decoded->names[i])
            return false;
    }
    for (uint32_t i = 0; i < block->shape_count; i++) {
        const struct block_shape *from = &block->shapes[i];
        bool innermost = from->kind == ROW_END && !from->name;

        decoded->shapes[i] = (struct shape){.name = innermost ? NULL : decoded->names[from->name],
                                            .payload = from->payloads,
                                            .sizes = from->sizes,
                                            .size = from->size,
                                            .kind = (uint8_t)smaller(from->kind, UINT8_MAX),
                                            .action = (uint8_t)action_of(from)};
        if (from->kind == ROW_TEXT && pool->search.word.size)
            decoded->shapes[i].action =
                (uint8_t)search_texts(&pool->search, from, decoded->names[from->name]);
    }

    /* The times are in the block's own memory, so they can be changed in place. */
    int64_t *times = (int64_t *)block->row_times;
    const int64_t offset_ns = trace->process.offset_ns;

    for (size_t i = 0, count = offset_ns ? block->row_count : 0; i < count; i++)
        times[i] += offset_ns;
    for (uint32_t i = 0; i < block->row_count && times[i] < floor_ns; i++)
        times[i] = floor_ns;
    decoded->row_times = times;
    decoded->row_shapes = block->row_shapes;
    decoded->shape_count = block->shape_count;
    decoded->count = block->row_count;
    decoded->at = decoded->first_row = 0;
    return weigh(pool, decoded, block->capacity + decoded->table.capacity);
}

/* The rows of one shape that go into a slice. */
struct shape_part {
    uint32_t rows;
    uint32_t bytes;
    uint32_t index; /* in the slice */
};

struct slice_plan {
    uint32_t rows;
    uint32_t shapes;
    size_t weight;
};

static struct slice_plan plan_slice(const struct decoded_block *decoded, struct shape_part *shares,
                                    size_t weight)
{
    struct slice_plan plan = {.weight = sizeof(uint64_t)};

    for (; decoded->at + plan.rows < decoded->count && plan.weight < weight; plan.rows++) {
        uint16_t id = decoded->row_shapes[decoded->at + plan.rows];
        const struct shape *shape = &decoded->shapes[id];
        struct shape_part *share = &shares[id];
        uint32_t size = shape->sizes ? shape->sizes[share->rows] : shape->size;

        if (!share->rows++) {
            share->index = plan.shapes++;
            plan.weight += sizeof *shape;
        }
        share->bytes += size;
        plan.weight += size + ROW_WEIGHT - (shape->sizes ? 0 : sizeof(uint32_t));
    }
    return plan;
}

static void fill_slice(struct decoded_block *slice, const struct decoded_block *decoded,
                       const struct shape_part *shares, struct slice_plan plan)
{
    struct shape *shapes = (struct shape *)(slice + 1);
    int64_t *times = (int64_t *)(shapes + plan.shapes);
    uint32_t *sizes = (uint32_t *)(times + plan.rows);

    memcpy(times, decoded->row_times + decoded->at, plan.rows * sizeof *times);
    for (uint32_t id = 0; id < decoded->shape_count; id++) {
        if (!shares[id].rows)
            continue;
        shapes[shares[id].index] = decoded->shapes[id];
        if (decoded->shapes[id].sizes) {
            shapes[shares[id].index].sizes = sizes;
            sizes = mempcpy(sizes, decoded->shapes[id].sizes, shares[id].rows * sizeof *sizes);
        }
    }

    uint16_t *ids = (uint16_t *)sizes;
    uint8_t *payloads = (uint8_t *)(ids + plan.rows);

    for (uint32_t i = 0; i < plan.rows; i++)
        ids[i] = (uint16_t)shares[decoded->row_shapes[decoded->at + i]].index;
    for (uint32_t id = 0; id < decoded->shape_count; id++) {
        if (shares[id].rows) {
            shapes[shares[id].index].payload = payloads;
            payloads = put_bytes(payloads, decoded->shapes[id].payload, shares[id].bytes);
        }
    }
    *slice = (struct decoded_block){.row_shapes = ids,
                                    .row_times = times,
                                    .shapes = shapes,
                                    .shape_count = plan.shapes,
                                    .count = plan.rows,
                                    .first_row = decoded->first_row + decoded->at};
}

struct decoded_block *evlog_decoded_shrink(struct block_pool *pool, struct decoded_block *decoded,
                                           unsigned slices_used)
{
    if (pool->weight <= WHOLE_WEIGHT || !decoded->block.memory)
        return decoded;

    size_t room = SLICED_WEIGHT - smaller(pool->weight - decoded->weight, SLICED_WEIGHT);
    size_t share = SLICED_WEIGHT / 2 / pool->count << smaller(slices_used, MAX_DOUBLINGS);
    size_t weight = larger(smaller(share, room / (slices_used ? 32 : 128)), LEAST_SLICE);

    if (decoded->weight <= weight)
        return decoded;

    struct shape_part *shares = calloc(decoded->shape_count + 1, sizeof *shares);
    struct slice_plan plan = shares ? plan_slice(decoded, shares, weight) : (struct slice_plan){0};
    struct decoded_block *slice = shares ? malloc(sizeof *slice + plan.weight) : NULL;

    if (slice) {
        fill_slice(slice, decoded, shares, plan);
        evlog_decoded_retire(pool, decoded);
        weigh(pool, slice, plan.weight);
    } else {
        evlog_fail_memory(pool->context);
    }
    free(shares);
    return slice ? slice : decoded;
}

void evlog_decoded_retire(struct block_pool *pool, struct decoded_block *decoded)
{
    if (!decoded)
        return;
    pool->context->memory -= decoded->weight;
    pool->weight -= decoded->weight;
    pool->count -= decoded->weight != 0;
    pool->retired_weight += larger(decoded->weight, decoded->block.capacity + sizeof *decoded);
    decoded->weight = 0;
    decoded->next = pool->retired;
    pool->retired = decoded;
}

static void free_decoded(struct decoded_block *decoded)
{
    evlog_block_release(&decoded->block);
    evlog_buffer_free(&decoded->table);
    free(decoded);
}

void evlog_block_pool_recycle(struct block_pool *pool)
{
    for (struct decoded_block *decoded; (decoded = pool->retired);) {
        pool->retired = decoded->next;
        if (!decoded->block.memory || pool->spare_count == MAX_SPARES ||
            decoded->block.capacity + decoded->table.capacity > MAX_SPARE_CAPACITY) {
            free_decoded(decoded);
            continue;
        }
        decoded->next = pool->spare;
        pool->spare = decoded;
        pool->spare_count++;
    }
    pool->retired_weight = 0;
}

void evlog_block_pool_free(struct block_pool *pool)
{
    evlog_text_search_free(&pool->search);
    evlog_frame_finder_free(&pool->frame_finder);
    evlog_block_pool_recycle(pool);
    while (pool->spare)
        free_decoded(evlog_decoded_new(pool));
}
