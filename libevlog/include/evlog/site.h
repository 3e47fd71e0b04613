/*
 * Part of <evlog.h>, which programs include instead: the storage that each event macro has at the
 * place where it is used.
 *
 * It is a system header because ISO C forbids a static variable in an inline function with external
 * linkage, on the grounds that each file might get its own copy. That does no harm here.
 */
#ifndef EVLOG_SITE_H
#define EVLOG_SITE_H

#include <stdint.h>

#ifdef __INCLUDE_LEVEL__
#if __INCLUDE_LEVEL__
#pragma GCC system_header
#endif
#endif

/*
 * The library fills in all but the file and the line at the site's first event, so that later
 * events need no look-up. It keeps no pointer to a site, so the site's shared object may be
 * unloaded.
 */
struct evlog_site_ {
    const char *literal_;
    const void *name_;
    const char *file_; /* NULL if the events are to have no place */
    uint32_t line_;
    uint32_t signature_;
};

/*
 * The library takes a site as its address, plus 1 if the name is not a string literal and so may
 * have other contents at the next call.
 */
#define EVLOG_NO_SITE_ 1U
#define EVLOG_SITE_(...) (EVLOG_THIS_SITE_ + !__builtin_constant_p(__VA_ARGS__))

#ifdef __cplusplus

#define EVLOG_SITE_INITIALIZER_                 \
    {                                           \
        nullptr, nullptr, __FILE__, __LINE__, 0 \
    }

/*
 * Each lambda has a type of its own, and so gets a site of its own. A static in the caller would do
 * that too, but in an inline function it is a "unique" symbol, which keeps dlclose() from working.
 */
extern "C++" {
template <typename Place>
__attribute__((visibility("hidden"), always_inline)) inline uintptr_t evlog_site_at_(Place place)
{
    static evlog_site_ site = place();

    return reinterpret_cast<uintptr_t>(&site);
}
}

#define EVLOG_THIS_SITE_ evlog_site_at_([] { return evlog_site_ EVLOG_SITE_INITIALIZER_; })

#else

#define EVLOG_SITE_INITIALIZER_     \
    {                               \
        0, 0, __FILE__, __LINE__, 0 \
    }

#ifdef __clang__
#define EVLOG_STATIC_SITE_(site)                                                                  \
    _Pragma("clang diagnostic push") _Pragma(                                                     \
        "clang diagnostic ignored \"-Wstatic-local-in-inline\"") static struct evlog_site_ site = \
        EVLOG_SITE_INITIALIZER_;                                                                  \
    _Pragma("clang diagnostic pop")
#else
#define EVLOG_STATIC_SITE_(site) static struct evlog_site_ site = EVLOG_SITE_INITIALIZER_;
#endif

#define EVLOG_THIS_SITE_                \
    __extension__({                     \
        EVLOG_STATIC_SITE_(evlog_here_) \
        (uintptr_t) & evlog_here_;      \
    })

#endif

/*
 * Declares a scope, and a pointer that is never used, past which no goto or case label may jump.
 * C++ and Clang refuse such a jump anyway; GCC's C does only for a type whose size is not constant.
 */
#if defined(__cplusplus) || defined(__clang__)
#define EVLOG_BARRIER_SIZE_ 1
#else
#define EVLOG_BARRIER_SIZE_ ((void)0, 1)
#endif

#define EVLOG_DECLARE_SCOPE_(scope)                                         \
    struct evlog_scope_ scope __attribute__((cleanup(evlog_scope_leave_))), \
        (*scope##_must_not_be_skipped)[EVLOG_BARRIER_SIZE_] __attribute__((unused))

#endif
