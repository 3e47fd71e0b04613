/* It stands alone, so that a test can build the writer with a counter that jumps and drifts. */
#ifndef EVLOG_WRITER_COUNTER_H
#define EVLOG_WRITER_COUNTER_H

#include <stdint.h>

/* The cycle counter. Only for where evlog_system_has_counter() says so. */
static inline uint64_t counter_read(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#elif defined(__aarch64__)
    uint64_t ticks;

    __asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks));
    return ticks;
#else
    return 0;
#endif
}

#endif
