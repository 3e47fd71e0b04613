/* Tells the program's own code from libc, the allocators, the C++ library and evlog. */
#include "reader/stacks/code.h"

#include <fnmatch.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

static bool matches_any(const char *text, const char *const *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (fnmatch(patterns[i], text, 0) == 0)
            return true;
    return false;
}

bool evlog_module_is_runtime(const char *name)
{
    static const char *const patterns[] = {
        "libc[.-]*",      "libm[.-]*",      "libpthread[.-]*", "libdl[.-]*",   "librt[.-]*",
        "ld-*.so*",       "linux-vdso.so*", "libgcc_s.*",      "libstdc++.*",  "libc++.*",
        "libc++abi.*",    "libjemalloc.*",  "libtcmalloc*",    "libmimalloc*", "libtbbmalloc*",
        "lib[almt]san.*", "libevlog[.-]*",
    };

    return matches_any(name, patterns, COUNT_OF(patterns));
}

/* These are what gets inlined into a program, or linked into it statically. */
bool evlog_function_is_runtime(const char *function, const char *file)
{
    static const char *const functions[] = {
        "std::*",   "__gnu_cxx::*", "__gthread_*", "operator new*",  "operator delete*",
        "malloc",   "calloc",       "realloc",     "reallocarray",   "free",
        "memalign", "valloc",       "strdup",      "posix_memalign", "aligned_alloc",
        "je_*",     "tcmalloc::*",  "evlog_*",     "evlog::*",       "_start",
    };
    static const char *const files[] = {"*/include/c++/*", "/usr/include/*bits/*"};

    return matches_any(function, functions, COUNT_OF(functions)) ||
           matches_any(file, files, COUNT_OF(files));
}
