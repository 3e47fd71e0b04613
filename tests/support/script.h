/* The scripts that evlog_test.py writes: a step a line, each a verb and then its arguments. */
#ifndef EVLOG_TESTS_SCRIPT_H
#define EVLOG_TESTS_SCRIPT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_ARGUMENTS 10

/* Written as a decimal number, or as an x and the hex digits of some bytes. */
struct argument {
    uint64_t number;
    const char *text; /* the bytes and a NUL; empty for a number */
    size_t size;
};

struct step {
    const char *verb; /* NULL after the last step */
    struct argument arguments[MAX_ARGUMENTS];
};

/* The steps last until the program ends. */
const struct step *script_read(const char *path);

bool step_is(const struct step *step, const char *verb);

_Noreturn void script_fail(const char *subject, const char *cause);

#endif
