/* Functions with every kind of frame that compilers make, for stepper.c to step through. */
#include <alloca.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define FUNCTION static __attribute__((noinline))

void workload(void);
long exported(long value);

static volatile long sink;

FUNCTION long leaf(long value)
{
    return value * 3 + sink;
}

/* A call of it goes through the PLT. */
__attribute__((noinline)) long exported(long value)
{
    return leaf(value) + 1;
}

FUNCTION void touch(volatile char *bytes)
{
    bytes[0] = 1;
}

FUNCTION long ends_in_a_jump(long value)
{
    return leaf(value + sink);
}

FUNCTION long saves_registers(long value)
{
    long a = leaf(value), b = leaf(a), c = leaf(b), d = leaf(c), e = leaf(d), f = leaf(e);

    return leaf(f) ^ a ^ b ^ c ^ d ^ e ^ f;
}

FUNCTION long returns_early(long value)
{
    if (value < sink)
        return 0;

    long first = exported(value);
    if (first % 2)
        return first;
    return first + saves_registers(first);
}

FUNCTION long has_a_large_frame(long value)
{
    char bytes[100000];

    touch(bytes);
    return leaf(value) + bytes[0];
}

FUNCTION long grows_its_frame(long size)
{
    char *bytes = alloca((size_t)size);

    touch(bytes);
    return saves_registers(size) + bytes[0];
}

FUNCTION long adds(int count, ...)
{
    va_list arguments;
    long sum = 0;

    va_start(arguments, count);
    while (count--)
        sum += leaf(va_arg(arguments, long));
    va_end(arguments);
    return sum;
}

/* For this one, GCC on x86-64 describes the frame by expressions. */
FUNCTION long realigns_its_frame(long size)
{
    _Alignas(128) char aligned[128];
    char *bytes = alloca((size_t)size);

    touch(aligned);
    touch(bytes);
    return adds(9, 1L, 2L, 3L, 4L, 5L, 6L, 7L, 8L, size) + aligned[0];
}

FUNCTION long recurses(long levels)
{
    long result = levels ? recurses(levels - 1) : realigns_its_frame(40 + sink);

    sink = 0;
    return result;
}

#ifdef __x86_64__
static int compare(const void *left, const void *right)
{
    return (int)(leaf(*(const long *)left) - leaf(*(const long *)right));
}

/* The first call of each function also goes through the loader. */
FUNCTION void calls_libraries(void)
{
    long numbers[] = {5, 3, 9, 1, 7};
    char *volatile text = malloc(100);
    struct timespec now;

    qsort(numbers, 5, sizeof *numbers, compare);
    clock_gettime(CLOCK_MONOTONIC, &now);
    snprintf(text, 100, "%ld %s", now.tv_nsec, "ns");
    sink = strlen(text) == 0;
    free(text);
}
#else
FUNCTION void calls_libraries(void)
{
    sink = abs((int)exported(sink)) < 0;
}
#endif

void workload(void)
{
    for (long round = -1; round < 2; round++) {
        long sum = ends_in_a_jump(round) + returns_early(round) + has_a_large_frame(round) +
                   grows_its_frame(64 + round) + recurses(10 + round);

        sink = sum == 0;
        calls_libraries();
    }
    sink = 0;
}
