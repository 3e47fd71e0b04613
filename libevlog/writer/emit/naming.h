/*
 * Turns the name that a call was given into a struct name with an id, which the live file has
 * before any row uses it.
 */
#ifndef EVLOG_WRITER_NAMING_H
#define EVLOG_WRITER_NAMING_H

#include "writer/emit/names.h"

#include <evlog.h>

/* The struct of a site as the macros pass it, or NULL. */
static inline struct evlog_site_ *site_at(uintptr_t site)
{
    return (
        struct evlog_site_ *)(site &
                              ~(uintptr_t)EVLOG_NO_SITE_); /* NOLINT(performance-no-int-to-ptr) */
}

/*
 * The fast path's look-up. Returns NULL unless the site has used this literal before. A compiler
 * may give one site several literals, by inlining, so the site says which one it has.
 */
static inline const struct name *site_known_name(uintptr_t site, const char *text)
{
    const struct evlog_site_ *known =
        (const struct evlog_site_ *)site; /* NOLINT(performance-no-int-to-ptr) */

    /* Pairs with the store in remember(). */
    if (__builtin_expect(site & EVLOG_NO_SITE_ || !text ||
                             __atomic_load_n(&known->literal_, __ATOMIC_ACQUIRE) != text,
                         0))
        return NULL;

    const struct name *name = __atomic_load_n(&known->name_, __ATOMIC_RELAXED);
    if (!name)
        __builtin_unreachable();
    return name;
}

/* The same, but returns NULL also unless the name is switched on. */
static inline const struct name *site_name(uintptr_t site, const char *text)
{
    const struct name *name = site_known_name(site, text);

    return __builtin_expect(name && name_is_on(name), 1) ? name : NULL;
}

/* What a call adds to its text. */
struct name_traits {
    uint8_t level;
    struct span layout; /* in the stored spelling, and the same at each call from one site */
};

/*
 * For a thread that has entered. `traits` may be NULL. Returns NULL if the name is switched off,
 * and if it cannot be kept, having then counted the event as dropped.
 */
const struct name *evlog_name_resolve(uintptr_t site, const char *text,
                                      const struct name_traits *traits);

/* The same, but returns a name that is switched off too. */
const struct name *evlog_name_resolve_even_off(uintptr_t site, const char *text,
                                               const struct name_traits *traits);

/* The same again, but counts nothing: for an event that can do without a name of its own. */
const struct name *evlog_name_resolve_quietly(uintptr_t site, const char *text,
                                              const struct name_traits *traits);

/* The bare name of a text that has been used, or NULL. */
const struct name *evlog_name_find_bare(const char *text);

/* Gives the later payloads of a text this layout. It takes the lock. False if there is no room. */
bool evlog_name_describe(struct span text, const struct layout *layout, struct span spelled);

/* For names.c, before another thread can find a new id. The lock is held, and there is room. */
void evlog_name_save(uint32_t id);

#endif
