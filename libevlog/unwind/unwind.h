/*
 * Walks a call stack by the .eh_frame tables, on x86-64 and arm64. It needs no frame pointers.
 *
 * Every call here is safe in a signal handler and inside the host's allocator or loader: it takes
 * no lock, allocates nothing and leaves errno alone. Broken tables or a damaged stack end the walk
 * early, and never cause a fault.
 */
#ifndef EVLOG_UNWIND_H
#define EVLOG_UNWIND_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * The frames are stored innermost first. Each address lies inside its instruction: it is a return
 * address less one, or the exact address at which a signal interrupted the code.
 */
struct unwound {
    uint32_t count;
    bool is_complete; /* the last frame is the thread's outermost */

    /*
     * A hash of the stack's modules that can be unloaded, or 0 if it has none. If the same
     * addresses come with another hash, another library has been loaded in an old one's place.
     */
    uint32_t modules;
};

/* It is false on another processor, and with any libc but glibc 2.35 or later. */
bool evlog_unwind_is_possible(void);

/*
 * Maps the cache of rules, unless it has already. Returns false if walks are not possible or there
 * is no memory. A walk then gives no frames.
 */
bool evlog_unwind_start(void);

/* The first frame is in the function that calls this one. */
struct unwound evlog_unwind_caller(uintptr_t *frames, size_t capacity);

/* Starts from the third argument of a signal handler that is running on this thread. */
struct unwound evlog_unwind_context(const void *context, uintptr_t *frames, size_t capacity);

struct unwind_module {
    uintptr_t start, end;
    uintptr_t bias;    /* what the loader added to the addresses in the file */
    const char *path;  /* the loader's, which is empty for the program and may be relative */
    uint64_t identity; /* a hash of its place and any build id, or 0 if it cannot be unloaded */
};

/* Finds the loaded file that holds an address. Returns false if none does. */
bool evlog_unwind_module(uintptr_t address, struct unwind_module *module);

#endif
