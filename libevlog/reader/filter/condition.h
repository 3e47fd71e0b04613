/* Conditions on an event's fields, as in `--where 'bytes>1024 && fd=3'`. */
#ifndef EVLOG_READER_CONDITION_H
#define EVLOG_READER_CONDITION_H

#include "reader/filter/patterns.h"

#define NOTED_NAMES 64

enum verdict {
    VERDICT_NO,
    VERDICT_OPEN, /* it depends on a duration or an end that is not known yet */
    VERDICT_YES
};

/* What is known of a duration. With no range at all, the event is of a kind that has none. */
struct duration_range {
    int64_t least_ns;
    int64_t most_ns;
};

#define NO_DURATION ((struct duration_range){0, -1})

/* What is judged: an event, or the whole of what it opens. */
struct subject {
    const struct evlog_event *event;
    struct duration_range duration;
    const struct evlog_event *end; /* of a phase or a call, whose fields count too; or NULL */
    bool awaits_end;               /* it is a begin whose end may yet bring fields */
};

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
    PROPERTY_FILE,
    PROPERTY_LINE,
    PROPERTY_NONE
};

__extension__ typedef __int128 int128;

struct condition {
    char *field;
    enum property property;
    unsigned outcomes;
    struct pattern pattern;
    const char *text; /* the value, as typed */
    bool is_number;
    bool is_integer;
    int128 integer;
    double real;
    bool is_last;      /* of those that must hold together */
    bool looks_joined; /* the value may have been meant as more conditions */

    /* For remarks: whether any event so far had the field, and what was in it. */
    bool has_field;
    bool has_number;
    bool has_text;
    bool has_equal; /* text */
    bool has_label; /* that the value matches, in the field's enum */
    const struct evlog_enumerator *last_labels;
    const struct evlog_name *noted_names[NOTED_NAMES];
    struct near_texts near_fields;
    struct near_texts near_labels;
};

static inline bool is_ordered(const struct condition *condition)
{
    return !(condition->outcomes & OUTCOME_LESS) != !(condition->outcomes & OUTCOME_GREATER);
}

/* Adds the conditions of one filter. Returns NULL, or what is wrong with it. */
const char *evlog_conditions_parse(struct context *context, struct buffer *conditions,
                                   struct span text);

void evlog_conditions_free(struct context *context, struct buffer *conditions);

/* `scratch` has EVLOG_MAX_TEXT + 1 bytes. */
enum verdict evlog_conditions_test(struct buffer *conditions, const struct subject *subject,
                                   char *scratch);

/* Points out the conditions that no event could have met. */
void evlog_conditions_remark(struct context *context, const struct buffer *conditions);

#endif
