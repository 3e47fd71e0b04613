/*
 * The one table of kinds. Rows in a trace and the reader's events share one set of numbers, so it
 * describes both.
 */
#ifndef EVLOG_FORMAT_KINDS_H
#define EVLOG_FORMAT_KINDS_H

#include <stdbool.h>
#include <stdint.h>

/* Every kind is below this, so a set of kinds fits a 64-bit word. */
#define KIND_COUNT 64

/* What evlog_event.value means. */
enum kind_value {
    VALUE_NONE,
    VALUE_DURATION,
    VALUE_READING,
    VALUE_TASK_ID,
    VALUE_ADDRESS,
    VALUE_WAIT,
    VALUE_ERRNO,
    VALUE_BYTES,
    VALUE_COUNT,
    VALUE_CPU
};

enum kind_group {
    GROUP_NONE, /* this version does not know the kind */
    GROUP_MESSAGE,
    GROUP_PHASE,
    GROUP_COUNTER,
    GROUP_TEXT,
    GROUP_TASK,
    GROUP_LOCK,
    GROUP_HEAP,
    GROUP_CALL,
    GROUP_SAMPLE,
    GROUP_BOOKKEEPING, /* a row that is no event */
    GROUP_READER       /* an event that has no row */
};

struct kind {
    const char *name;   /* as the tools spell it; NULL unless it is a kind of event */
    uint8_t least_size; /* of a row's payload, whose first word is the value if it has one */
    uint8_t value;      /* enum kind_value */
    uint8_t group;      /* enum kind_group */
    uint8_t opener;     /* the kind that it closes or is a step of, or 0 */
    bool opens;         /* it is the opener of some kind */
    bool is_shared;     /* it can relate threads, so its order among theirs matters */
    uint8_t stack_at;   /* the offset of the word with its stack, if the payload has that; or 0 */
};

extern const struct kind evlog_kinds[KIND_COUNT];

/* A kind that is not known has a row of zeros. */
static inline const struct kind *kind_of(uint32_t kind)
{
    return &evlog_kinds[kind < KIND_COUNT ? kind : 0];
}

/* Whether a program emits events of this kind. */
static inline bool kind_is_emitted(uint32_t kind)
{
    enum kind_group group = kind_of(kind)->group;

    return group != GROUP_NONE && group != GROUP_BOOKKEEPING && group != GROUP_READER;
}

static inline uint64_t kind_bit(uint32_t kind)
{
    return (uint64_t)1 << kind;
}

/* The kinds of a group, a bit for each. */
uint64_t evlog_kinds_in(enum kind_group group);

#endif
