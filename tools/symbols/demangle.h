#ifndef EVLOG_SYMBOLS_DEMANGLE_H
#define EVLOG_SYMBOLS_DEMANGLE_H

#include <stdbool.h>

/*
 * A symbol as people write it, for free(), or NULL if there is no memory. It loses what compilers
 * and linkers add to a name, and a C++ function loses its return type and its parameters.
 */
char *readable_name(const char *symbol, bool is_variable);

#endif
