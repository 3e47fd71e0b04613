#include "base/cpu.h"

#ifdef __x86_64__

#include <cpuid.h>

/* The kernel saves the registers of SSE and of AVX. */
#define SAVED_VECTORS 6

atomic_int evlog_vector_support;

int evlog_cpu_probe(void)
{
    unsigned a, b, c, d, saved = 0;

    if (__get_cpuid(1, &a, &b, &c, &d) && c & bit_OSXSAVE && c & bit_PCLMUL)
        __asm__ volatile("xgetbv" : "=a"(saved), "=d"(d) : "c"(0));

    const unsigned needed = bit_AVX2 | bit_BMI | bit_BMI2;
    bool has_all = (saved & SAVED_VECTORS) == SAVED_VECTORS &&
                   __get_cpuid_count(7, 0, &a, &b, &c, &d) && (b & needed) == needed &&
                   __get_cpuid(0x80000001, &a, &b, &c, &d) && c & bit_LZCNT;
    int support = has_all ? 1 : -1;

    atomic_store(&evlog_vector_support, support);
    return support;
}

#endif
