#include "reader/run.h"

#include <stdlib.h>

/* Runs that wait are kept whole up to the first weight, and cut to stay under the second. */
#define WHOLE_WEIGHT ((size_t)16 << 20)
#define SLICED_WEIGHT ((size_t)48 << 20)
#define LEAST_SLICE 1024
#define MAX_DOUBLINGS 12

#define MAX_SPARES 12
#define MAX_SPARE_CAPACITY (1 << 20)

#define ROW_WEIGHT (sizeof(int64_t) + sizeof(uint16_t) + sizeof(uint32_t))

struct run *evlog_run_new(struct runs *runs)
{
    struct run *run = runs->spare;

    if (run) {
        runs->spare = run->next;
        runs->spare_count--;
    } else if (!(run = calloc(1, sizeof *run))) {
        evlog_fail_memory(runs->catalog->context);
    }
    return run;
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

static const struct evlog_name *look_up(struct catalog *catalog, const struct trace *trace,
                                        const struct block_name *spelled)
{
    const struct evlog_name *name = evlog_names_get(catalog->names, spelled->text, spelled->layout);
    const struct map_entry *alias =
        name && trace->has_aliases ? map_find(&catalog->aliases, trace->id, name->index) : NULL;

    return alias ? evlog_names_get(catalog->names, name_text(alias->pointer), spelled->layout)
                 : name;
}

static bool weigh(struct runs *runs, struct run *run, size_t weight)
{
    run->weight = sizeof *run + weight;
    runs->weight += run->weight;
    runs->count++;
    return evlog_charge(runs->catalog->context, run->weight);
}

bool evlog_run_prepare(struct runs *runs, struct run *run, const struct trace *trace,
                       int64_t floor_ns)
{
    struct catalog *catalog = runs->catalog;
    const struct block *block = &run->block;
    size_t shapes_size = block->shape_count * sizeof(struct shape);

    if (!buffer_reserve(&run->table, shapes_size + block->name_count * sizeof(void *))) {
        evlog_fail_memory(catalog->context);
        return false;
    }
    run->shapes = BUFFER_ITEMS(&run->table, struct shape);
    run->names = (const struct evlog_name **)(run->shapes + block->shape_count);
    for (uint32_t i = 0; i < block->name_count; i++)
        if (!(run->names[i] =
                  i ? look_up(catalog, trace, &block->names[i]) : catalog->names->empty))
            return false;
    for (uint32_t i = 0; i < block->shape_count; i++) {
        const struct block_shape *from = &block->shapes[i];
        bool innermost = from->kind == ROW_END && !from->name;

        run->shapes[i] = (struct shape){.name = innermost ? NULL : run->names[from->name],
                                        .payload = from->payloads,
                                        .sizes = from->sizes,
                                        .size = from->size,
                                        .kind = (uint8_t)smaller(from->kind, UINT8_MAX),
                                        .action = (uint8_t)action_of(from)};
    }

    /* The decoder keeps the times in memory that is this run's own. */
    int64_t *times = (int64_t *)block->row_times;
    const int64_t offset_ns = trace->process.offset_ns;

    for (size_t i = 0, count = offset_ns ? block->row_count : 0; i < count; i++)
        times[i] += offset_ns;
    for (uint32_t i = 0; i < block->row_count && times[i] < floor_ns; i++)
        times[i] = floor_ns;
    run->row_times = times;
    run->row_shapes = block->row_shapes;
    run->shape_count = block->shape_count;
    run->count = block->row_count;
    run->at = run->first_row = 0;
    return weigh(runs, run, block->capacity + run->table.capacity);
}

/* What a slice takes of one shape of its run. */
struct share {
    uint32_t rows;
    uint32_t bytes;
    uint32_t index; /* in the slice */
};

struct slice_plan {
    uint32_t rows;
    uint32_t shapes;
    size_t weight;
};

static struct slice_plan plan_slice(const struct run *run, struct share *shares, size_t weight)
{
    struct slice_plan plan = {.weight = sizeof(uint64_t)};

    for (; run->at + plan.rows < run->count && plan.weight < weight; plan.rows++) {
        uint16_t id = run->row_shapes[run->at + plan.rows];
        const struct shape *shape = &run->shapes[id];
        struct share *share = &shares[id];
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

static void fill_slice(struct run *slice, const struct run *run, const struct share *shares,
                       struct slice_plan plan)
{
    struct shape *shapes = (struct shape *)(slice + 1);
    int64_t *times = (int64_t *)(shapes + plan.shapes);
    uint32_t *sizes = (uint32_t *)(times + plan.rows);

    memcpy(times, run->row_times + run->at, plan.rows * sizeof *times);
    for (uint32_t id = 0; id < run->shape_count; id++) {
        if (!shares[id].rows)
            continue;
        shapes[shares[id].index] = run->shapes[id];
        if (run->shapes[id].sizes) {
            shapes[shares[id].index].sizes = sizes;
            sizes = mempcpy(sizes, run->shapes[id].sizes, shares[id].rows * sizeof *sizes);
        }
    }

    uint16_t *ids = (uint16_t *)sizes;
    uint8_t *payloads = (uint8_t *)(ids + plan.rows);

    for (uint32_t i = 0; i < plan.rows; i++)
        ids[i] = (uint16_t)shares[run->row_shapes[run->at + i]].index;
    for (uint32_t id = 0; id < run->shape_count; id++) {
        if (shares[id].rows) {
            shapes[shares[id].index].payload = payloads;
            payloads = put_bytes(payloads, run->shapes[id].payload, shares[id].bytes);
        }
    }
    *slice = (struct run){.row_shapes = ids,
                          .row_times = times,
                          .shapes = shapes,
                          .shape_count = plan.shapes,
                          .count = plan.rows,
                          .first_row = run->first_row + run->at};
}

struct run *evlog_run_shrink(struct runs *runs, struct run *run, unsigned slices_used)
{
    if (runs->weight <= WHOLE_WEIGHT || !run->block.memory)
        return run;

    size_t room = SLICED_WEIGHT - smaller(runs->weight - run->weight, SLICED_WEIGHT);
    size_t share = SLICED_WEIGHT / 2 / runs->count << smaller(slices_used, MAX_DOUBLINGS);
    size_t weight = larger(smaller(share, room / (slices_used ? 32 : 128)), LEAST_SLICE);

    if (run->weight <= weight)
        return run;

    struct share *shares = calloc(run->shape_count + 1, sizeof *shares);
    struct slice_plan plan = shares ? plan_slice(run, shares, weight) : (struct slice_plan){0};
    struct run *slice = shares ? malloc(sizeof *slice + plan.weight) : NULL;

    if (slice) {
        fill_slice(slice, run, shares, plan);
        evlog_run_retire(runs, run);
        weigh(runs, slice, plan.weight);
    } else {
        evlog_fail_memory(runs->catalog->context);
    }
    free(shares);
    return slice ? slice : run;
}

void evlog_run_retire(struct runs *runs, struct run *run)
{
    if (!run)
        return;
    runs->catalog->context->memory -= run->weight;
    runs->weight -= run->weight;
    runs->count -= run->weight != 0;
    runs->retired_weight += larger(run->weight, run->block.capacity + sizeof *run);
    run->weight = 0;
    run->next = runs->retired;
    runs->retired = run;
}

static void free_run(struct run *run)
{
    evlog_block_release(&run->block);
    evlog_buffer_free(&run->table);
    free(run);
}

void evlog_runs_recycle(struct runs *runs)
{
    for (struct run *run; (run = runs->retired);) {
        runs->retired = run->next;
        if (!run->block.memory || runs->spare_count == MAX_SPARES ||
            run->block.capacity + run->table.capacity > MAX_SPARE_CAPACITY) {
            free_run(run);
            continue;
        }
        run->next = runs->spare;
        runs->spare = run;
        runs->spare_count++;
    }
    runs->retired_weight = 0;
}

void evlog_runs_free(struct runs *runs)
{
    evlog_runs_recycle(runs);
    while (runs->spare)
        free_run(evlog_run_new(runs));
}
