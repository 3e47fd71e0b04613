/*
 * Who allocated the live blocks. An owner is a phase together with a stack, and a block has room
 * for an owner's number, so both cost it nothing more.
 */
#ifndef EVLOG_ANALYSIS_FIGURES_OWNERS_H
#define EVLOG_ANALYSIS_FIGURES_OWNERS_H

#include "analysis/figures/sites.h"

struct owner {
    const struct evlog_name *phase;
    const struct evlog_frame *stack;
    int64_t live;
    int64_t at_peak;      /* what `live` was before its first change since that peak */
    uint64_t peak_serial; /* if this is not the latest peak's, `live` has not changed since */
    uint64_t allocations;
    uint64_t temporary;
    int64_t allocated_bytes;
    int64_t left_bytes; /* what processes that have ended had not freed */
};

/* Starts zeroed. */
struct owners {
    struct buffer items;  /* by number; 0 stands for no block */
    struct map numbers;   /* by stack and phase */
    struct buffer recent; /* by a stack's index plus 1: the number that it was last given */
    uint64_t peak_serial; /* counts the peaks so far */
};

static inline struct owner *owner_at(const struct owners *owners, uint32_t number)
{
    return &BUFFER_ITEMS(&owners->items, struct owner)[number];
}

uint32_t evlog_owner_find(struct owners *owners, struct analysis_context *context,
                          const struct evlog_name *phase, const struct evlog_frame *stack);

/* The number of an owner, which is added if it is new. Returns 0 if there is no memory. */
static inline uint32_t owner_of(struct owners *owners, struct analysis_context *context,
                                const struct evlog_name *phase, const struct evlog_frame *stack)
{
    uint32_t *recent =
        item_at(context, &owners->recent, stack ? stack->index + (size_t)1 : 0, sizeof *recent);

    if (recent && UNLIKELY(!*recent || owner_at(owners, *recent)->phase != phase))
        *recent = evlog_owner_find(owners, context, phase, stack);
    return recent ? *recent : 0;
}

static inline void owner_add_live(struct owners *owners, uint32_t number, int64_t bytes)
{
    struct owner *owner = owner_at(owners, number);

    if (owner->peak_serial != owners->peak_serial) {
        owner->peak_serial = owners->peak_serial;
        owner->at_peak = owner->live;
    }
    owner->live += bytes;
}

/*
 * Adds the owners' figures to `sites`, gives the result the phases of its peak if there are any,
 * and leaves no owners.
 */
void evlog_owners_close(struct owners *owners, struct analysis_context *context,
                        struct sites *sites, struct evlog_memory_summary *result);

/* Adds rows of struct evlog_memory_site. Only those of the part with the higher peak count in it.
 */
void evlog_memory_sites_merge(struct analysis_context *context, struct sites *into,
                              struct sites *from, bool from_is_higher);

void evlog_memory_sites_take(struct analysis_context *context, struct sites *sites,
                             struct evlog_memory_summary *result);

#endif
