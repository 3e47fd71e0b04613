/* What all parts of one reader share: its failure, its memory limit and its remarks. */
#ifndef EVLOG_READER_CONTEXT_H
#define EVLOG_READER_CONTEXT_H

#include "base/buffer.h"
#include "base/map.h"

#include <evlog/reader.h>

/* For names, threads, open phases, decoded blocks and events held back, all together. */
#define READER_MEMORY_LIMIT ((size_t)160 << 20)

/* Later than every event, and still safe to add one to. */
#define END_OF_TIME (INT64_MAX - 1)

/* The key of what has nothing more to give. */
#define NEVER INT64_MAX

struct context {
    int failure; /* the first one, as a negative errno; steps that follow it may do nothing */
    char error[4608];
    size_t memory;
    struct buffer remarks; /* of char * */
    struct evlog_overview overview;
};

/* Records a failure unless there is one already. Returns the one that holds. */
int evlog_fail(struct context *context, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Fails with errno, as "SUBJECT: cannot VERB: CAUSE". */
int evlog_fail_system(struct context *context, const char *subject, const char *verb);

int evlog_fail_memory(struct context *context);

void evlog_remark(struct context *context, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Counts memory that was had elsewhere. Returns false, having failed, if it passes the limit. */
bool evlog_charge(struct context *context, size_t size);

/* These count what they allocate, and fail the context when they return NULL. */
void *evlog_allocate(struct context *context, size_t size); /* zeroed */
char *evlog_copy_text(struct context *context, const void *text, size_t size);
void *evlog_append(struct context *context, struct buffer *buffer, size_t size); /* zeroed */
struct map_entry *evlog_put(struct context *context, struct map *map, uint64_t first,
                            uint64_t second);

#define APPEND(context, buffer, type) ((type *)evlog_append(context, buffer, sizeof(type)))

void evlog_release(struct context *context, void *memory);
void evlog_release_buffer(struct context *context, struct buffer *buffer);
void evlog_release_map(struct context *context, struct map *map);

static inline int64_t earlier(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t later(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t larger(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static inline void worsen(enum evlog_status *status, enum evlog_status to)
{
    if (*status < to)
        *status = to;
}

#endif
