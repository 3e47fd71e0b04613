/* Makes printf() write a decimal point for a while, in a program whose locale has another mark. */
#ifndef EVLOG_BASE_DECIMAL_POINT_H
#define EVLOG_BASE_DECIMAL_POINT_H

#include <langinfo.h>
#include <locale.h>
#include <string.h>

/* Affects only the calling thread. Returns what restore_locale() needs. */
static inline locale_t use_decimal_point(void)
{
    if (strcmp(nl_langinfo(RADIXCHAR), ".") == 0)
        return NULL;
    /* The C locale is a static object in the C library, so this allocates nothing. */
    return uselocale(newlocale(LC_ALL_MASK, "C", NULL));
}

static inline void restore_locale(locale_t before)
{
    if (before)
        uselocale(before);
}

#endif
