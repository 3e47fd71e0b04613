/* Turns a layout that is written in C into the spelling that traces store. It never calls malloc.
 */
#ifndef EVLOG_WRITER_TYPES_COMPILE_H
#define EVLOG_WRITER_TYPES_COMPILE_H

#include "format/layout.h"

#define TYPES_ERROR_SIZE 280

/* Where a text comes from. What a later origin defines hides what an earlier one did. */
enum types_origin {
    ORIGIN_SYSTEM,     /* struct timespec and the like */
    ORIGIN_OTHER_FILE, /* EVLOG_TYPES, in another source file than the caller's */
    ORIGIN_CALL,       /* evlog_types() */
    ORIGIN_SAME_FILE,
    ORIGIN_NEW /* the text that the caller has just passed */
};

struct types_text {
    struct span text; /* must outlive the compiler */
    enum types_origin origin;
    uint8_t pack;     /* the value of a #pragma pack around the text, or 0 */
    bool short_enums; /* it was compiled with -fshort-enums */
};

struct compiler;

/* Returns NULL if there is no memory. */
struct compiler *evlog_compiler_new(void);
void evlog_compiler_free(struct compiler *compiler);

/* Takes definitions. One that cannot be used is an error only for a text that needs it. */
void evlog_compiler_learn(struct compiler *compiler, const struct types_text *text);

/* These return 0, -EINVAL or -ENOMEM. A spelling lives as long as the compiler. */
int evlog_compiler_check(struct compiler *compiler, struct span definitions);
int evlog_compiler_lay_out(struct compiler *compiler, struct span layout, struct span *spelling);

/* Why the last call failed, with the construct that is at fault. */
const char *evlog_compiler_error(const struct compiler *compiler);

#endif
