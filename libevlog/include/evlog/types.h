/* Types that the compiler and evlog both know. <evlog.h> includes this. */
#ifndef EVLOG_TYPES_H
#define EVLOG_TYPES_H

#include <evlog.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* Gives the fields of a name's payloads, in C or like "u64 bytes, u32 fd". */
int evlog_describe(const char *name, const char *layout);

/* Takes definitions in C, such as structs, enums and typedefs, for later layouts to use. */
int evlog_types(const char *text);

/*
 * What one EVLOG_TYPES leaves in the section evlog_types, where the linker gathers those of an
 * executable or a shared object. That needs no constructor, so the macro also works in a function.
 */
struct evlog_types_ {
    const char *text;
    const char *unit; /* the source file that was being compiled */
    size_t order;     /* within that file */
    size_t pack;      /* under 32 if a #pragma pack was in force */
    size_t enum_size;
};

int evlog_types_with_(const struct evlog_types_ *entries, const struct evlog_types_ *end,
                      const char *unit, const char *text);
int evlog_describe_with_(const struct evlog_types_ *entries, const struct evlog_types_ *end,
                         const char *unit, const char *name, const char *layout);

#pragma GCC visibility pop

#ifdef EVLOG_DISABLE

#define EVLOG_TYPES(...) __VA_ARGS__
#define evlog_describe(name, layout) evlog_disabled_(name, layout)
#define evlog_types(text) evlog_disabled_(text, "")

#else

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
extern const struct evlog_types_ __start_evlog_types[] __attribute__((weak, visibility("hidden")));
extern const struct evlog_types_ __stop_evlog_types[] __attribute__((weak, visibility("hidden")));
/* NOLINTEND(bugprone-reserved-identifier) */

#if __has_attribute(retain)
#define EVLOG_KEPT_ used, retain
#else
#define EVLOG_KEPT_ used
#endif

/* Compiles its argument, and lets layouts use what that defines. Macros in it are expanded. */
#define EVLOG_TYPES(...) __VA_ARGS__ EVLOG_TYPES_ENTRY_(__COUNTER__, __VA_ARGS__)
#define EVLOG_TYPES_ENTRY_(order, ...)                                              \
    struct EVLOG_JOIN_(evlog_pack_probe_, order) {                                  \
        char byte __attribute__((aligned(32)));                                     \
    };                                                                              \
    __extension__ static const struct evlog_types_ EVLOG_JOIN_(evlog_types_, order) \
        __attribute__((EVLOG_KEPT_, section("evlog_types"), aligned(8))) = {        \
            #__VA_ARGS__, __BASE_FILE__, order,                                     \
            __alignof__(struct EVLOG_JOIN_(evlog_pack_probe_, order)), sizeof(enum evlog_wait)};

#define evlog_types(...) \
    evlog_types_with_(__start_evlog_types, __stop_evlog_types, __BASE_FILE__, __VA_ARGS__)
#define evlog_describe(...) \
    evlog_describe_with_(__start_evlog_types, __stop_evlog_types, __BASE_FILE__, __VA_ARGS__)

#endif

#ifdef __cplusplus
}
#endif

#endif
