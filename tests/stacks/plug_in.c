/* Built twice with another NAME, so that two libraries have the same code at the same addresses. */
#include <stdlib.h>

static void *volatile sink;

static __attribute__((noinline)) void NAME(size_t size)
{
    free(sink = malloc(size));
    __asm__ volatile("");
}

void run(size_t size)
{
    NAME(size);
    __asm__ volatile("");
}
