/* Turns the records that stand for themselves into events with little-endian fields. */
#ifndef EVLOG_READER_GHC_TYPES_H
#define EVLOG_READER_GHC_TYPES_H

#include "reader/ghc/log.h"
#include "reader/ghc/queue.h"

#define GHC_MAX_PAYLOAD 65536

/* Starts zeroed but for the first two members. */
struct ghc_types {
    const struct ghc_log *log;
    struct ghc_queue *queue;
    struct map names;   /* from a form of the table, or a type, and a variant */
    uint8_t forms[256]; /* by type: the place of its first form in the table, plus one */
    bool indexed;       /* `forms` is filled in */
    uint8_t payload[GHC_MAX_PAYLOAD];
};

/* A record that fits no form of its type is a message with its declared name and its bytes. */
void evlog_ghc_push_record(struct ghc_types *types, uint32_t tid, const struct ghc_record *record);

/* For a record that is too short for what its type means. */
void evlog_ghc_push_unknown(struct ghc_types *types, uint32_t tid, const struct ghc_record *record);

#endif
