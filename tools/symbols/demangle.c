#include "symbols/demangle.h"

#include <libiberty/demangle.h>
#include <stdlib.h>
#include <string.h>

/* The demangler takes stack in proportion to a symbol's length, and a file may be anyone's. */
#define LONGEST_MANGLED 8192

/* Of C++ or Rust. */
static bool is_mangled(const char *symbol)
{
    return strncmp(symbol, "_Z", 2) == 0 || strncmp(symbol, "_R", 2) == 0;
}

/* Compilers add ".cold", ".part.0" or ".1", and linkers "@version". Go's own names have dots. */
static size_t plain_length(const char *symbol, bool is_variable)
{
    static const char *const words[] = {"cold",       "part.",      "isra.",
                                        "constprop.", "llvm.",      "lto_priv.",
                                        "__uniq.",    "localalias", "specialized."};
    size_t length = strcspn(symbol, "@");

    for (size_t at = 1; at < length; at++) {
        if (symbol[at] != '.')
            continue;
        if ((is_variable && !is_mangled(symbol)) ||
            (symbol[at + 1] >= '0' && symbol[at + 1] <= '9'))
            return at;
        for (size_t i = 0; i < sizeof words / sizeof *words; i++)
            if (strncmp(symbol + at + 1, words[i], strlen(words[i])) == 0)
                return at;
    }
    return length;
}

char *readable_name(const char *symbol, bool is_variable)
{
    char *plain = strndup(symbol, plain_length(symbol, is_variable));
    char *readable = plain && is_mangled(plain) && strlen(plain) <= LONGEST_MANGLED
                         ? cplus_demangle(plain, DMGL_AUTO | DMGL_NO_RECURSE_LIMIT)
                         : NULL;

    if (readable)
        free(plain);
    return readable ? readable : plain;
}
