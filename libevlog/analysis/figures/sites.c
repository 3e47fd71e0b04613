#include "analysis/figures/sites.h"

static uint64_t hash_functions(const struct evlog_frame *stack)
{
    uint64_t hash = stack && stack->is_cut;

    for (; stack; stack = stack->caller)
        hash = hash_pair(hash, stack->function_index);
    return hash;
}

void *evlog_site_row(struct analysis_context *context, struct sites *sites,
                     const struct evlog_frame *stack, size_t size)
{
    struct map_entry *seen =
        allocated(context, evlog_map_put(&sites->by_stack, (uintptr_t)stack, 0));

    if (!seen || seen->pointer)
        return seen ? seen->pointer : NULL;

    const struct evlog_frame *frame = evlog_own_frame(stack);
    uint64_t place = frame ? (uint64_t)(stack->depth + 1) << 32 | frame->line : 0;
    struct evlog_code_site *site = evlog_row_by_keys(
        context, &sites->by_functions, hash_functions(stack), place, &sites->rows, size);

    if (site && !site->stack)
        *site = (struct evlog_code_site){stack, frame};
    return seen->pointer = site;
}

void evlog_sites_free(struct sites *sites)
{
    evlog_map_free(&sites->by_stack);
    evlog_map_free(&sites->by_functions);
    evlog_buffer_free(&sites->rows);
}

void *evlog_sites_take(struct analysis_context *context, struct sites *sites, row_order *order,
                       size_t *count)
{
    struct evlog_code_site **rows = evlog_rows_take(context, &sites->rows, order, count);

    if (*count == 1 && !rows[0]->stack)
        *count = 0;
    evlog_sites_free(sites);
    return rows;
}

int evlog_site_order(const struct evlog_code_site *first, const struct evlog_code_site *second)
{
    const struct evlog_frame *a = first->frame, *b = second->frame;

    if (a && b && a->function_index == b->function_index && a->line != b->line)
        return a->line < b->line ? -1 : 1;
    for (; a && b; a = a->caller, b = b->caller) {
        int order = a->function_index == b->function_index ? 0 : strcmp(a->function, b->function);

        if (order)
            return order;
    }
    return !a - !b;
}

void evlog_timed_sites_add(struct analysis_context *context, struct sites *sites,
                           const struct evlog_timed_site *part)
{
    struct evlog_timed_site *row = evlog_site_row(context, sites, part->site.stack, sizeof *row);

    if (!row)
        return;
    row->count += part->count;
    row->errors += part->errors;
    add_figure(&row->ns, part->ns);
}

void evlog_timed_sites_merge(struct analysis_context *context, struct sites *into,
                             const struct sites *from)
{
    for (EACH_ROW(struct evlog_timed_site, row, &from->rows))
        evlog_timed_sites_add(context, into, row);
}

static int by_time(const void *first, const void *second)
{
    const struct evlog_timed_site *a = first, *b = second;

    return a->ns != b->ns ? larger_first(a->ns, b->ns) : evlog_site_order(&a->site, &b->site);
}

evlog_timed_site_rows evlog_timed_sites_take(struct analysis_context *context, struct sites *sites)
{
    evlog_timed_site_rows rows;

    rows.at = evlog_sites_take(context, sites, by_time, &rows.count);
    return rows;
}
