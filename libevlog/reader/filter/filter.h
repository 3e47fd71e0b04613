/* The filters that a reader was given, and what they make of one process, thread or event. */
#ifndef EVLOG_READER_FILTER_FILTER_H
#define EVLOG_READER_FILTER_FILTER_H

#include "format/row.h"
#include "reader/filter/condition.h"

/* A date, or a time from the start of the inputs, or if negative, from their end. */
struct bound {
    int64_t ns;
    bool is_from;
    bool is_date;
};

struct wanted_process {
    uint32_t pid;
    bool exists;
};

/* Starts zeroed. A list that is empty lets everything through. */
struct filter {
    struct buffer pids;    /* of struct wanted_process */
    struct buffer threads; /* a list of patterns, as are the next three */
    struct buffer names;
    struct buffer excluded;
    struct buffer inside; /* with these, the conditions and the duration choose phases */
    struct buffer bounds;
    struct buffer conditions;
    uint64_t kinds;       /* a bit for each */
    uint32_t least_level; /* 0 if any event will do */
    bool has_min_duration;
    int64_t min_duration_ns;
    bool ends_at_date;
    bool is_set;

    struct buffer name_verdicts; /* by a name's index: bits of enum name_verdict */
    char *scratch;

    /* For remarks: whether an event so far had one. */
    bool has_seen_level;
    bool has_seen_duration;
    bool has_missed_phase; /* --inside gave one up, and its end passed */
};

/* Whether events lie in a phase that --inside chooses. */
struct enclosure {
    enum verdict verdict;
    struct held *phase; /* if that is open: the begin of the innermost one that may be chosen */
};

/* What the selection keeps of one thread. */
struct thread_selection {
    struct buffer phases; /* what became of each open phase, by its depth */
    struct enclosure enclosure;
    uint32_t depth; /* in phases that were let through */
    size_t held;    /* its events that are held back */
    bool renamed;
    char name[MAX_THREAD_NAME_SIZE + 1]; /* as it was at the last event that was let through */
};

/* Fails the context with -EINVAL and the cause. */
int evlog_filter_add(struct context *context, struct filter *filter, const char *key,
                     const char *value);
void evlog_filter_free(struct context *context, struct filter *filter);

/*
 * Gives 0 and END_OF_TIME for a bound that was not set. `zero_date_ns` is the date of time 0, or
 * EVLOG_UNKNOWN. Returns false if a bound is a date and that is not known.
 */
bool evlog_filter_window(const struct filter *filter, int64_t end_ns, int64_t zero_date_ns,
                         int64_t *from_ns, int64_t *to_ns);

bool evlog_filter_wants_process(const struct filter *filter, uint32_t pid);
bool evlog_filter_wants_thread(const struct filter *filter, uint32_t tid, const char *name);

bool evlog_filter_tests_events(const struct filter *filter);
bool evlog_filter_tests_durations(const struct filter *filter);

/* Whether a phase's end may bring fields that a condition is about. */
bool evlog_filter_tests_fields(const struct filter *filter);

/* By all but the kind and --inside. */
enum verdict evlog_filter_test(struct filter *filter, const struct subject *subject);

/* Whether --inside chooses a phase. */
enum verdict evlog_filter_choose(struct filter *filter, const struct subject *phase);

static inline bool filter_wants_kind(const struct filter *filter, enum evlog_kind kind)
{
    return !filter->kinds || filter->kinds >> kind & 1;
}

/* Points out the filters that nothing could have passed. */
void evlog_filter_remark(struct context *context, const struct filter *filter);

#endif
