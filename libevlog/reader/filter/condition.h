/* Conditions on an event's fields, as in `--where 'bytes>1024 && fd=3'`. */
#ifndef EVLOG_READER_CONDITION_H
#define EVLOG_READER_CONDITION_H

#include "base/bytes.h"
#include "reader/context.h"

enum verdict {
    VERDICT_NO,
    VERDICT_OPEN, /* it depends on a duration that is not known yet */
    VERDICT_YES
};

/* What is known of a duration. With no range at all, the event is of a kind that has none. */
struct duration_range {
    int64_t least_ns;
    int64_t most_ns;
};

#define NO_DURATION ((struct duration_range){0, -1})

/* Which results of a comparison satisfy a condition. */
enum outcome {
    OUTCOME_LESS = 1 << 0,
    OUTCOME_EQUAL = 1 << 1,
    OUTCOME_GREATER = 1 << 2
};

/* What every event of some kinds has, unless its payload has a field of that name. */
enum property {
    PROPERTY_VALUE,
    PROPERTY_DURATION,
    PROPERTY_SIZE,
    PROPERTY_ID,
    PROPERTY_ADDRESS,
    PROPERTY_ERROR,
    PROPERTY_TEXT,
    PROPERTY_NONE
};

__extension__ typedef __int128 int128;

struct condition {
    char *field;
    enum property property;
    unsigned outcomes;
    char *text;
    bool is_number;
    bool is_integer;
    int128 integer;
    double real;
    bool is_last;   /* of those that must hold together */
    bool has_field; /* some event so far had the field */
    bool has_text;  /* and in one it was not a number */
};

/* Adds the conditions of one filter. Returns NULL, or what is wrong with it. */
const char *evlog_conditions_parse(struct context *context, struct buffer *conditions,
                                   struct span text);

void evlog_conditions_free(struct context *context, struct buffer *conditions);

/* `scratch` has EVLOG_MAX_TEXT + 1 bytes. */
enum verdict evlog_conditions_test(struct buffer *conditions, const struct evlog_event *event,
                                   struct duration_range duration, char *scratch);

/* Whether `text` is `pattern`, or matches it as a shell would. */
bool evlog_glob_matches(const char *pattern, const char *text);

/* Without its white space, and then without a pair of quotes around it. */
struct span evlog_unquote(struct span text);

#endif
