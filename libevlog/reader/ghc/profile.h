/*
 * Cost centres, info tables, and the samples that refer to them. A sample carries their names, and
 * its interval, so it reads alone in a time window that leaves out the definitions.
 */
#ifndef EVLOG_READER_GHC_PROFILE_H
#define EVLOG_READER_GHC_PROFILE_H

#include "reader/ghc/types.h"

/* Starts zeroed but for `types`. */
struct ghc_profile {
    struct ghc_types *types;
    const struct evlog_name *time_sample;
    const struct evlog_name *heap_sample;
    const struct evlog_name *info_table_sample;
    uint64_t interval_ns;
    struct map centres;  /* from a number to its name's offset in `names`, and length above that */
    struct map taken;    /* the hashes of the names */
    struct buffer names; /* like "Main.fib", or "Main.go#12" if the plain one is taken */
    struct map sources;  /* from a number to its place in the source, from malloc */
    struct map frames;   /* by the caller's frame and a number */
    struct map info_tables; /* from an address to its name, from malloc */
    struct buffer payload;
};

/* Takes a GHC_COST_CENTRE, GHC_TIME_PROFILE, GHC_TIME_SAMPLE or either heap sample. */
void evlog_ghc_profile_add(struct ghc_profile *profile, uint32_t tid,
                           const struct ghc_record *record);
void evlog_ghc_profile_free(struct ghc_profile *profile);

#endif
