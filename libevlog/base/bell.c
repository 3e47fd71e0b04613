#include "base/bell.h"

#include "base/system.h"

#include <limits.h>
#include <linux/futex.h>

uint32_t evlog_bell_listen(struct bell *bell, uint32_t bits)
{
    uint32_t ticket = bell->rings;

    bell->listeners |= bits;
    return ticket;
}

void evlog_bell_stop_listening(struct bell *bell, uint32_t bits)
{
    bell->listeners &= ~bits;
}

void evlog_bell_sleep(struct bell *bell, uint32_t ticket, uint32_t bits, int64_t timeout_ns)
{
    struct timespec end = {0};

    /* The kernel wants a deadline, and the host may have replaced clock_gettime() with its own. */
    if (timeout_ns != FOREVER) {
        SYSTEM(clock_gettime, CLOCK_MONOTONIC, &end);
        end.tv_sec += (end.tv_nsec + timeout_ns) / SECOND;
        end.tv_nsec = (end.tv_nsec + timeout_ns) % SECOND;
    }
    SYSTEM(futex, &bell->rings, FUTEX_WAIT_BITSET, ticket, timeout_ns == FOREVER ? NULL : &end,
           NULL, bits);
}

void evlog_bell_ring(struct bell *bell, uint32_t bits)
{
    /* Pairs with the listener's store of its bits: either it sees the work, or this sees it. */
    uint32_t woken = atomic_fetch_and(&bell->listeners, ~bits) & bits;
    int saved = errno;

    if (!woken)
        return;
    bell->rings++;
    SYSTEM(futex, &bell->rings, FUTEX_WAKE_BITSET, INT_MAX, NULL, NULL, woken);
    errno = saved;
}

bool evlog_bell_ring_lowest(struct bell *bell)
{
    uint32_t listeners = atomic_fetch_or(&bell->listeners, 0);

    evlog_bell_ring(bell, listeners & -listeners);
    return listeners != 0;
}
