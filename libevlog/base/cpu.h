/* Chooses, at run time, between vector code and the portable code that gives the same output. */
#ifndef EVLOG_FORMAT_CPU_H
#define EVLOG_FORMAT_CPU_H

#include <stdbool.h>

#ifdef __x86_64__
#define VECTOR_CODE __attribute__((target("avx2,sse4.2")))

static inline bool has_vector_code(void)
{
    return __builtin_cpu_supports("avx2");
}
#endif

#endif
