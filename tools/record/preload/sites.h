/* The call sites of the wrappers' events. They have no file and line, which would be ours. */
#ifndef EVLOG_RECORD_SITES_H
#define EVLOG_RECORD_SITES_H

#include <evlog.h>

#define SITE_BITS 10

/*
 * A site for a name that never moves or changes. A site is fast for the first name that it gets;
 * any other that shares it is looked up by its content.
 */
static inline uintptr_t site_for(const char *name)
{
    static struct evlog_site_ sites[1 << SITE_BITS];

    return (uintptr_t)&sites[(uint32_t)(uintptr_t)name * 0x9e3779b1U >> (32 - SITE_BITS)];
}

#endif
