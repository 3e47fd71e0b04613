/* Builds strings without stdio, which may allocate and is not safe in a signal handler. */
#include "preload.h"

#include <string.h>

char *add_text(char *to, const char *end, const char *text)
{
    to = mempcpy(to, text, strnlen(text, (size_t)(end - to) - 1));
    *to = '\0';
    return to;
}

char *add_number(char *to, const char *end, uint64_t number, unsigned base)
{
    char digits[24] = {0};
    char *first = digits + sizeof digits - 1;

    do {
        *--first = "0123456789abcdef"[number % base];
        number /= base;
    } while (number);
    return add_text(to, end, first);
}

char *add_path(char *to, const char *end, const char *path)
{
    if (*path != '/' && KERNEL(getcwd, (long)to, end - to) > 0)
        to = add_text(to + strlen(to), end, "/");
    return add_text(to, end, path);
}
