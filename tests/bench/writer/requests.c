/*
 * Usage: requests COUNT TRACE
 *
 * Writes the trace that the benchmark asks questions about. Each request is a phase with one of
 * eight operations, and has a message with one of a million keys.
 */
#include <err.h>
#include <evlog.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    uint64_t random = 1;

    if (argc != 3)
        errx(2, "usage: requests COUNT TRACE");
    if (evlog_open(argv[2], NULL))
        errx(1, "%s", evlog_error());
    for (uint64_t i = 0, count = strtoull(argv[1], NULL, 10); i < count; i++) {
        random = random * 6364136223846793005U + 1442695040888963407U;

        EVLOG_SCOPE_FIELDS("request", "op", random >> 61);
        evlog_emit_fields("packet", "key", i % 1000000, "bytes", random >> 40 & 0xfff);
    }
    if (evlog_close())
        errx(1, "%s", evlog_error());
    return 0;
}
