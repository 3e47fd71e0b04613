/*
 * The process's names. They outlive traces and are never removed or moved, so look-ups take no
 * lock. Changes take it, and publish last, so a child forked at any moment has sound tables.
 */
#ifndef EVLOG_WRITER_NAMES_H
#define EVLOG_WRITER_NAMES_H

#include "format/block.h"
#include "format/layout.h"

#include <stdatomic.h>

/* The most memory that the texts, layouts and records of all names may take. */
#define MAX_PROCESS_NAME_BYTES (1 << 30)

/* Payloads up to this size are copied with no call to memcpy(). */
#define INLINE_COPY 64

struct description {
    struct span layout;
    uint32_t least_size; /* of a payload that fits */
    uint32_t most_size;
    size_t blank_count;
    struct layout_blank blanks[];
};

/* What tells one name from another. */
struct name_key {
    struct span text;
    const struct name *file; /* the bare name whose text is the source file's, or NULL */
    uint32_t line;
    uint8_t level;
    struct span own_layout; /* empty if the name follows evlog_describe() */
};

/*
 * A text together with the place and the level of the calls that use it. Every text also has a
 * *bare* name, with none of these, which stands for the text itself and lists its other names.
 *
 * The fast path reads only the first group of members, which share a cache line. Whatever must take
 * effect at every call site at once belongs among them, since the library cannot reach the sites.
 */
struct name {
    _Alignas(64) _Atomic uint32_t tag; /* of a row with its id and no kind; 0 until it has an id */
    _Atomic uint8_t inline_limit;      /* a smaller payload is copied inline, and has no blanks */
    _Atomic bool migrates;             /* a scope of this name has ended on another thread */
    uint8_t level;
    bool has_own_layout;
    uint64_t signature; /* of the text as a printf format */
    struct name *bare;
    _Atomic uint16_t verdict; /* the version of the rules that judged it, plus VERDICT_OFF if so */
    uint16_t size;            /* of the text */
    uint32_t line;

    const char *text;
    const struct name *file;
    const struct description *_Atomic description;
    struct name *_Atomic next; /* of the same text */
};

#define VERDICT_OFF 1U

/*
 * Points to the version of the rules, which is even. A recorded process has no thread that could
 * judge its names anew, so there it is the recorder's word, and a change outdates every verdict.
 */
extern __attribute__((visibility("hidden"))) const _Atomic uint16_t *_Atomic evlog_rules_version;

static inline uint16_t verdict_of(const struct name *name)
{
    return atomic_load_explicit(&name->verdict, memory_order_relaxed) ^
           atomic_load_explicit(atomic_load_explicit(&evlog_rules_version, memory_order_relaxed),
                                memory_order_relaxed);
}

/* A name with an outdated verdict is neither on nor off: see switches/switches.h. */
static inline bool name_is_on(const struct name *name)
{
    return verdict_of(name) == 0;
}

static inline bool name_is_off(const struct name *name)
{
    return verdict_of(name) == VERDICT_OFF;
}

static inline struct span name_span(const struct name *name)
{
    return (struct span){(const uint8_t *)name->text, name->size};
}

/* The acquire pairs with the store in evlog_names_give_id(). */
static inline uint32_t name_tag(const struct name *name, enum row_kind kind)
{
    return atomic_load_explicit(&name->tag, memory_order_acquire) | kind;
}

static inline uint32_t name_id(const struct name *name)
{
    return head_name(name_tag(name, 0));
}

/* These need no lock. */

/* Returns NULL if there is none. The name may have no id yet. */
struct name *evlog_names_find(const struct name_key *key);

struct name *evlog_name_at(uint32_t id);

/* How many ids there are. */
uint32_t evlog_names_count(void);

/* Whether there is an id left, and memory for a text of this size. */
bool evlog_names_have_room(size_t size);

bool evlog_names_for_block(void *unused, uint32_t id, struct block_name *name);

/* Zeroes what the layout of this id does not show of a payload: padding, and bytes after a NUL. */
void evlog_name_scrub(uint32_t id, uint8_t *payload, size_t size);

/* These need the lock. They return NULL or false if there is no room. */

/* Finds the name, or adds it without an id. */
struct name *evlog_names_add(const struct name_key *key);

const struct description *evlog_names_add_description(const struct layout *layout,
                                                      struct span spelled);

/*
 * Gives the name's later events a new id, with this description or none. Earlier events keep what
 * they had. The live file has room for the entry.
 */
bool evlog_names_give_id(struct name *name, const struct description *description);

#endif
