/* Chooses, at run time, between vector code and the portable code that gives the same output. */
#ifndef EVLOG_FORMAT_CPU_H
#define EVLOG_FORMAT_CPU_H

#include <stdatomic.h>
#include <stdbool.h>

#ifdef __x86_64__
#define VECTOR_CODE __attribute__((target("avx2,sse4.2,pclmul,bmi,bmi2,lzcnt")))

/*
 * 1 or -1 once the CPU has been asked. __builtin_cpu_supports() would ask as each program starts,
 * which takes tens of microseconds in a virtual machine.
 */
extern atomic_int evlog_vector_support;
int evlog_cpu_probe(void);

static inline bool has_vector_code(void)
{
    int support = atomic_load_explicit(&evlog_vector_support, memory_order_relaxed);

    return (support ? support : evlog_cpu_probe()) > 0;
}
#endif

#endif
