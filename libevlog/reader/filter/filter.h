/* The filters that a reader was given, and what they make of one process, thread or event. */
#ifndef EVLOG_READER_FILTER_FILTER_H
#define EVLOG_READER_FILTER_FILTER_H

#include "format/row.h"
#include "reader/filter/condition.h"

/* A time from the start of the inputs, or if negative, from their end. */
struct bound {
    int64_t ns;
    bool is_from;
};

/* Starts zeroed. A list that is empty lets everything through. */
struct filter {
    struct buffer pids;    /* of uint32_t */
    struct buffer threads; /* of char *, as are `names` */
    struct buffer names;
    struct buffer bounds;
    struct buffer conditions;
    uint64_t kinds; /* a bit for each */
    bool has_min_duration;
    int64_t min_duration_ns;
    bool is_set;

    struct buffer name_verdicts; /* by a name's index: 0, or its verdict plus one */
    char *scratch;
};

/* What the selection keeps of one thread. */
struct thread_selection {
    struct buffer phases; /* what became of each open phase, by its depth */
    uint32_t depth;       /* in phases that were let through */
    size_t held;          /* its events that are held back */
    bool renamed;
    char name[MAX_THREAD_NAME_SIZE + 1]; /* as it was at the last event that was let through */
};

/* Fails the context with -EINVAL and the cause. */
int evlog_filter_add(struct context *context, struct filter *filter, const char *key,
                     const char *value);
void evlog_filter_free(struct context *context, struct filter *filter);

/* Gives 0 and END_OF_TIME for a bound that was not set. */
void evlog_filter_window(const struct filter *filter, int64_t end_ns, int64_t *from_ns,
                         int64_t *to_ns);

bool evlog_filter_wants_process(const struct filter *filter, uint32_t pid);
bool evlog_filter_wants_thread(const struct filter *filter, uint32_t tid, const char *name);

bool evlog_filter_tests_events(const struct filter *filter);
bool evlog_filter_tests_durations(const struct filter *filter);

/* By all but the kind. */
enum verdict evlog_filter_test(struct filter *filter, const struct evlog_event *event,
                               struct duration_range duration);

static inline bool filter_wants_kind(const struct filter *filter, enum evlog_kind kind)
{
    return !filter->kinds || filter->kinds >> kind & 1;
}

/* Points out the conditions that no event could have met, for want of such a field. */
void evlog_filter_remark(struct context *context, const struct filter *filter);

#endif
