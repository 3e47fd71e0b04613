#include "analysis/figures/rows.h"

void *evlog_row_add(struct analysis_context *context, struct buffer *table,
                    const struct evlog_name *name, size_t size)
{
    void **place = item_at(context, table, name->index, sizeof *place);
    const struct evlog_name **row = place ? evlog_keep(context, size) : NULL;

    if (row) {
        *row = name;
        *place = row;
    }
    return row;
}

void *evlog_row_append(struct analysis_context *context, struct buffer *table, size_t size)
{
    void *row =
        allocated(context, buffer_reserve(table, sizeof row)) ? evlog_keep(context, size) : NULL;

    if (row)
        buffer_append(table, &row, sizeof row);
    return row;
}

void *evlog_row_by_keys(struct analysis_context *context, struct map *map, uint64_t first,
                        uint64_t second, struct buffer *table, size_t size)
{
    struct map_entry *entry = allocated(context, evlog_map_put(map, first, second));

    if (entry && !entry->pointer)
        entry->pointer = evlog_row_append(context, table, size);
    return entry ? entry->pointer : NULL;
}

void *evlog_row_by_text(struct analysis_context *context, struct map *map, struct span text,
                        struct buffer *table, size_t size)
{
    uint64_t hash = hash_bytes(text.data, text.size);

    for (uint64_t rank = 0; !context->failed; rank++) {
        const char **name = evlog_row_by_keys(context, map, hash, rank, table, size);

        if (name && !*name)
            *name = evlog_keep_text(context, text.data, text.size);
        if (name && *name && strlen(*name) == text.size && memcmp(*name, text.data, text.size) == 0)
            return (void *)name;
    }
    return NULL;
}

void evlog_rows_merge(struct analysis_context *context, struct buffer *into,
                      const struct buffer *from, size_t size, row_merger *merge)
{
    for (EACH_ROW(void, row, from)) {
        void *sum = row_of(context, into, *(const struct evlog_name **)row, size);

        if (sum)
            merge(context, sum, row);
    }
}

static int compare_rows(const void *first, const void *second, void *order)
{
    return (*(row_order **)order)(*(void *const *)first, *(void *const *)second);
}

void *evlog_rows_take(struct analysis_context *context, struct buffer *table, row_order *order,
                      size_t *count)
{
    void **rows = BUFFER_ITEMS(table, void *);

    *count = 0;
    for (EACH_ROW(void, row, table))
        rows[(*count)++] = row;
    if (order && *count > 1)
        qsort_r(rows, *count, sizeof *rows, compare_rows, &order);
    if (!(rows = evlog_keep_copy(context, rows, *count * sizeof *rows)))
        *count = 0;
    evlog_buffer_free(table);
    return rows;
}

int evlog_name_order(const struct evlog_name *first, const struct evlog_name *second)
{
    return first && second ? strcmp(first->text, second->text) : !first - !second;
}

void evlog_shares_add(struct analysis_context *context, struct shares *shares,
                      const struct evlog_share *part)
{
    if (!shares->recent || shares->recent->phase != part->phase)
        shares->recent =
            evlog_row_by_keys(context, &shares->by_phase, part->phase ? part->phase->index : 0,
                              !part->phase, &shares->rows, sizeof *part);
    if (!shares->recent)
        return;
    shares->recent->phase = part->phase;
    shares->recent->count += part->count;
    add_figure(&shares->recent->ns, part->ns);
}

void evlog_shares_merge(struct analysis_context *context, struct shares *into,
                        const struct shares *from)
{
    for (EACH_ROW(struct evlog_share, share, &from->rows))
        evlog_shares_add(context, into, share);
}

static int by_time(const void *first, const void *second)
{
    const struct evlog_share *a = first, *b = second;

    return a->ns != b->ns ? larger_first(a->ns, b->ns) : evlog_name_order(a->phase, b->phase);
}

evlog_share_rows evlog_shares_take(struct analysis_context *context, struct shares *shares)
{
    evlog_share_rows rows;

    evlog_map_free(&shares->by_phase);
    shares->recent = NULL;
    TAKE_ROWS(context, rows, &shares->rows, by_time);
    return rows;
}
