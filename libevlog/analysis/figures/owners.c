#include "analysis/figures/owners.h"

#include "analysis/figures/live_blocks.h"

#define MAX_OWNERS (1 << BLOCK_OWNER_BITS)

/* Past this many owners, new stacks count as none. The remaining numbers are for phases alone. */
#define MAX_OWNERS_WITH_STACKS (MAX_OWNERS - 65536)

/* Number 1 is always the owner with neither a phase nor a stack. */
uint32_t evlog_owner_find(struct owners *owners, struct analysis_context *context,
                          const struct evlog_name *phase, const struct evlog_frame *stack)
{
    uint64_t phase_key = phase ? phase->index + UINT64_C(1) : 0;
    struct map_entry *entry = map_find(&owners->numbers, (uintptr_t)stack, phase_key);
    size_t number = (size_t)larger(BUFFER_COUNT(&owners->items, struct owner), 2);

    if (entry)
        return (uint32_t)entry->number;
    if (stack && number >= MAX_OWNERS_WITH_STACKS)
        return evlog_owner_find(owners, context, phase, NULL);
    if ((!phase && !stack) || number >= MAX_OWNERS)
        return item_at(context, &owners->items, 1, sizeof(struct owner)) ? 1 : 0;

    struct owner *owner = item_at(context, &owners->items, number, sizeof *owner);

    entry = allocated(context, evlog_map_put(&owners->numbers, (uintptr_t)stack, phase_key));
    if (!owner || !entry)
        return 0;
    *owner = (struct owner){.phase = phase, .stack = stack};
    entry->number = number;
    return (uint32_t)number;
}

static void add_site(struct analysis_context *context, struct sites *sites,
                     const struct evlog_memory_site *part)
{
    struct evlog_memory_site *row = evlog_site_row(context, sites, part->site.stack, sizeof *row);

    if (!row)
        return;
    row->allocations += part->allocations;
    row->temporary += part->temporary;
    add_figure(&row->allocated_bytes, part->allocated_bytes);
    add_figure(&row->peak_bytes, part->peak_bytes);
    add_figure(&row->leaked_bytes, part->leaked_bytes);
}

static void take_peak_phases(struct analysis_context *context, struct shares *by_phase,
                             struct evlog_memory_summary *result)
{
    evlog_share_rows shares = evlog_shares_take(context, by_phase);
    struct buffer rows = {0};

    for (size_t i = 0; i < shares.count; i++) {
        struct evlog_peak_share *row = evlog_row_append(context, &rows, sizeof *row);

        if (row)
            *row = (struct evlog_peak_share){shares.at[i]->phase, shares.at[i]->ns};
    }
    if (rows.size)
        TAKE_ROWS(context, result->peak_phases, &rows, NULL);
}

void evlog_owners_close(struct owners *owners, struct analysis_context *context,
                        struct sites *sites, struct evlog_memory_summary *result)
{
    struct shares by_phase = {0}; /* of bytes instead of time */

    for (uint32_t i = 1; i < BUFFER_COUNT(&owners->items, struct owner); i++) {
        const struct owner *owner = owner_at(owners, i);
        struct evlog_memory_site part = {
            .site.stack = owner->stack,
            .allocations = owner->allocations,
            .temporary = owner->temporary,
            .allocated_bytes = owner->allocated_bytes,
            .peak_bytes = owner->peak_serial == owners->peak_serial ? owner->at_peak : owner->live,
            .leaked_bytes = owner->live,
        };

        add_figure(&part.leaked_bytes, owner->left_bytes);
        if (part.allocations)
            add_site(context, sites, &part);
        if (part.peak_bytes)
            evlog_shares_add(context, &by_phase,
                             &(struct evlog_share){owner->phase, 0, part.peak_bytes});
    }
    take_peak_phases(context, &by_phase, result);
    evlog_buffer_free(&owners->items);
    evlog_buffer_free(&owners->recent);
    evlog_map_free(&owners->numbers);
}

void evlog_memory_sites_merge(struct analysis_context *context, struct sites *into,
                              struct sites *from, bool from_is_higher)
{
    for (EACH_ROW(struct evlog_memory_site, row, &(from_is_higher ? into : from)->rows))
        row->peak_bytes = 0;
    for (EACH_ROW(struct evlog_memory_site, row, &from->rows))
        add_site(context, into, row);
    evlog_sites_free(from);
}

static int by_bytes(const void *first, const void *second)
{
    const struct evlog_memory_site *a = first, *b = second;

    if (a->peak_bytes != b->peak_bytes)
        return larger_first(a->peak_bytes, b->peak_bytes);
    if (a->allocated_bytes != b->allocated_bytes)
        return larger_first(a->allocated_bytes, b->allocated_bytes);
    return evlog_site_order(&a->site, &b->site);
}

void evlog_memory_sites_take(struct analysis_context *context, struct sites *sites,
                             struct evlog_memory_summary *result)
{
    result->sites.at = evlog_sites_take(context, sites, by_bytes, &result->sites.count);
}
