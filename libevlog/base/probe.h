/* Asks the kernel whether memory can be read, where a wrong guess would crash the host. */
#ifndef EVLOG_BASE_PROBE_H
#define EVLOG_BASE_PROBE_H

#include "base/system.h"

#include <errno.h>

/* One answer holds for a whole aligned piece of this size, since no page is smaller. */
#define PROBE_PAGE 4096

/* The kernel reads the new signal mask before it refuses the operation, and so changes nothing. */
static inline bool is_readable(uintptr_t address)
{
    uintptr_t page = address - address % PROBE_PAGE;
    int saved = errno;
    bool readable = page && SYSTEM(rt_sigprocmask, -1L, page, NULL, sizeof(uint64_t)) == -EINVAL;

    errno = saved;
    return readable;
}

#endif
