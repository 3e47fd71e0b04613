/* What all modules of one analysis share: the options, the summary in the making, and its memory.
 */
#ifndef EVLOG_ANALYSIS_CONTEXT_H
#define EVLOG_ANALYSIS_CONTEXT_H

#include "base/buffer.h"
#include "base/figures.h"

#include <evlog/summary.h>
#include <stdlib.h>

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

struct analysis_context {
    struct evlog_summary summary;
    struct evlog_summary_options options;
    const struct evlog_reader *reader;
    const struct evlog_overview *overview;
    bool failed;  /* for lack of memory */
    bool is_full; /* a table has turned a row away */

    struct kept_block *kept; /* the newest block that evlog_keep() cuts its memory from */
    size_t kept_bytes;
};

/* Passes on what was allocated, and notes a failure. */
static inline void *allocated(struct analysis_context *context, void *pointer)
{
    if (UNLIKELY(!pointer))
        context->failed = true;
    return pointer;
}

static inline void require(struct analysis_context *context, bool had_memory)
{
    if (UNLIKELY(!had_memory))
        context->failed = true;
}

/* Zeroed memory that lasts as long as the summary. These three note a failure and return NULL. */
void *evlog_keep(struct analysis_context *context, size_t size);
void *evlog_keep_copy(struct analysis_context *context, const void *data, size_t size);
char *evlog_keep_text(struct analysis_context *context, const void *text, size_t size);

/* Hands all that one context keeps to another. */
void evlog_kept_move(struct analysis_context *into, struct analysis_context *from);
void evlog_kept_free(struct analysis_context *context);

/* The timelines cut the time window into equal slices. The last takes whatever comes after it. */
static inline uint32_t slice_index(const struct evlog_summary *summary, int64_t time_ns)
{
    if (time_ns <= summary->from_ns)
        return 0;
    return (uint32_t)smaller((time_ns - summary->from_ns) / summary->slice_ns,
                             summary->slice_count - 1);
}

static inline int64_t slice_end(const struct evlog_summary *summary, uint32_t index)
{
    if (index + 1 >= summary->slice_count)
        return INT64_MAX;
    return summary->from_ns + (index + 1) * summary->slice_ns;
}

#endif
