#include "analysis/rows.h"

void **evlog_row_slot(struct buffer *table, const struct evlog_name *name)
{
    size_t needed = ((size_t)name->index + 1) * sizeof(void *);

    if (needed > table->size && !evlog_buffer_extend(table, needed - table->size))
        return NULL;
    return &BUFFER_ITEMS(table, void *)[name->index];
}

void *evlog_row_add(struct buffer *table, const struct evlog_name *name, size_t size)
{
    void **slot = evlog_row_slot(table, name);
    const struct evlog_name **row = slot ? calloc(1, size) : NULL;

    if (row) {
        *row = name;
        *slot = row;
    }
    return row;
}

void *evlog_row_append(struct buffer *table, size_t size)
{
    void *row = buffer_reserve(table, sizeof row) ? calloc(1, size) : NULL;

    if (row)
        buffer_append(table, &row, sizeof row);
    return row;
}

static int compare_rows(const void *first, const void *second, void *order)
{
    return (*(row_order **)order)(*(void *const *)first, *(void *const *)second);
}

void evlog_rows_sort(void *rows, size_t count, row_order *order)
{
    if (count > 1)
        qsort_r(rows, count, sizeof(void *), compare_rows, &order);
}

void *evlog_rows_take(struct buffer *table, row_order *order, size_t *count)
{
    void **rows = BUFFER_ITEMS(table, void *);

    *count = 0;
    for (EACH_ROW(void, row, table))
        rows[(*count)++] = row;
    if (order)
        evlog_rows_sort(rows, *count, order);
    *table = (struct buffer){0};
    return rows;
}

void evlog_rows_free(void *rows, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(((void **)rows)[i]);
    free(rows);
}

int evlog_name_order(const struct evlog_name *first, const struct evlog_name *second)
{
    return first && second ? strcmp(first->text, second->text) : !first - !second;
}

int evlog_thread_order(const void *first, const void *second)
{
    const struct evlog_thread_summary *a = first, *b = second;

    if (!a->process || !b->process)
        return !a->process - !b->process;
    if (a->start_ns != b->start_ns)
        return larger_first(b->start_ns, a->start_ns);
    return (a->index > b->index) - (a->index < b->index);
}

void evlog_phase_add_self(struct evlog_phase_summary *into, const struct evlog_phase_summary *from)
{
    into->count += from->count;
    into->unclosed += from->unclosed;
    into->unmatched += from->unmatched;
    into->resumed += from->resumed;
    add_figure(&into->self_ns, from->self_ns);
    add_figure(&into->self_cpu_ns, from->self_cpu_ns);
    into->self_alloc_bytes += from->self_alloc_bytes;
    into->self_allocations += from->self_allocations;
}

static struct evlog_share *share_of(struct shares *shares, const struct evlog_name *phase)
{
    struct map_entry *entry = evlog_map_put(&shares->by_phase, phase ? phase->index : 0, !phase);

    if (entry && !entry->pointer) {
        struct evlog_share *share = calloc(1, sizeof *share);

        if (!share) {
            evlog_map_remove(&shares->by_phase, entry);
            return NULL;
        }
        share->phase = phase;
        entry->pointer = share;
    }
    return entry ? entry->pointer : NULL;
}

bool evlog_shares_add(struct shares *shares, const struct evlog_share *part)
{
    if (!shares->recent || shares->recent->phase != part->phase)
        shares->recent = share_of(shares, part->phase);
    if (!shares->recent)
        return false;
    shares->recent->count += part->count;
    add_figure(&shares->recent->ns, part->ns);
    return true;
}

bool evlog_shares_merge(struct shares *into, const struct shares *from)
{
    bool ok = true;

    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&from->by_phase, entry));)
        ok &= evlog_shares_add(into, entry->pointer);
    return ok;
}

static int by_time(const void *first, const void *second)
{
    const struct evlog_share *a = first, *b = second;

    return a->ns != b->ns ? larger_first(a->ns, b->ns) : evlog_name_order(a->phase, b->phase);
}

bool evlog_shares_take(struct shares *shares, evlog_share_rows *rows)
{
    struct buffer table = {0};
    bool ok =
        !shares->by_phase.count || buffer_reserve(&table, shares->by_phase.count * sizeof(void *));

    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&shares->by_phase, entry));) {
        if (ok)
            buffer_append(&table, &entry->pointer, sizeof entry->pointer);
        else
            free(entry->pointer);
    }
    evlog_map_free(&shares->by_phase);
    shares->recent = NULL;
    TAKE_ROWS(*rows, &table, by_time);
    return ok;
}
