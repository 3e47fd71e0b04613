#include "reader/filter/condition.h"

#include <fnmatch.h>

#define OUTCOME_UNEQUAL (OUTCOME_LESS | OUTCOME_GREATER)

bool evlog_glob_matches(const char *pattern, const char *text)
{
    return strcmp(pattern, text) == 0 || fnmatch(pattern, text, 0) == 0;
}

/* What has no order, like a text or a NaN, satisfies != alone if it is not equal. */
static bool satisfies_equality(const struct condition *condition, bool equal)
{
    return equal ? condition->outcomes & OUTCOME_EQUAL : condition->outcomes == OUTCOME_UNEQUAL;
}

static unsigned compare_reals(double value, double other)
{
    return value < other    ? OUTCOME_LESS
           : value > other  ? OUTCOME_GREATER
           : value == other ? OUTCOME_EQUAL
                            : 0;
}

static unsigned compare_integer(const struct condition *condition, int128 value)
{
    if (!condition->is_number)
        return 0;
    if (!condition->is_integer)
        return compare_reals((double)value, condition->real);
    if (value == condition->integer)
        return OUTCOME_EQUAL;
    return value < condition->integer ? OUTCOME_LESS : OUTCOME_GREATER;
}

static bool satisfies(const struct condition *condition, unsigned outcome)
{
    return outcome ? condition->outcomes & outcome : satisfies_equality(condition, false);
}

static bool test_integer(const struct condition *condition, int128 value)
{
    return satisfies(condition, compare_integer(condition, value));
}

static bool test_text(const struct condition *condition, char *text, size_t size)
{
    text[size] = '\0';
    return satisfies_equality(condition, evlog_glob_matches(condition->text, text));
}

static bool test_bytes(const struct condition *condition, const struct evlog_value *value,
                       char *scratch)
{
    const char *pattern = condition->text + (strncasecmp(condition->text, "0x", 2) ? 0 : 2);

    for (size_t i = 0; i < value->size; i++) {
        scratch[2 * i] = "0123456789abcdef"[value->bytes[i] >> 4];
        scratch[2 * i + 1] = "0123456789abcdef"[value->bytes[i] & 15];
    }
    scratch[2 * value->size] = '\0';
    return satisfies_equality(condition, fnmatch(pattern, scratch, FNM_CASEFOLD) == 0);
}

static bool test_field(const struct condition *condition, const struct evlog_event *event,
                       size_t index, char *scratch)
{
    const struct evlog_field *field = &event->name->fields[index];
    struct evlog_value value;

    evlog_event_field(event, index, &value);
    switch (field->type) {
    case EVLOG_FIELD_SIGNED:
        return test_integer(condition, value.signed_value);
    case EVLOG_FIELD_FLOAT: {
        /* So that `ratio=0.1` finds the float nearest to 0.1. */
        double other = field->size == sizeof(float) ? (float)condition->real : condition->real;

        return satisfies(condition,
                         condition->is_number ? compare_reals(value.float_value, other) : 0);
    }
    case EVLOG_FIELD_CHARS:
        memcpy(scratch, value.bytes, value.size);
        return test_text(condition, scratch, value.size);
    case EVLOG_FIELD_BYTES:
        return test_bytes(condition, &value, scratch);
    default:
        return test_integer(condition, value.unsigned_value);
    }
}

static enum verdict test_duration(const struct condition *condition, struct duration_range range)
{
    if (range.least_ns > range.most_ns)
        return VERDICT_NO;

    unsigned least = compare_integer(condition, range.least_ns);
    unsigned most = compare_integer(condition, range.most_ns);
    unsigned possible = least | most | (least != most ? OUTCOME_EQUAL : 0);

    if (!(possible & condition->outcomes))
        return VERDICT_NO;
    return possible & ~condition->outcomes ? VERDICT_OPEN : VERDICT_YES;
}

static bool test_property(const struct condition *condition, const struct evlog_event *event,
                          char *scratch)
{
    enum evlog_kind kind = event->kind;

    switch (condition->property) {
    case PROPERTY_VALUE:
        return kind == EVLOG_COUNTER && test_integer(condition, event->value);
    case PROPERTY_SIZE:
        if (kind == EVLOG_ALLOC)
            return test_integer(condition, evlog_event_word(event, 1));
        return (kind == EVLOG_MESSAGE || (kind == EVLOG_BEGIN && event->size)) &&
               test_integer(condition, event->size);
    case PROPERTY_ID:
        return kind >= EVLOG_TASK_BEGIN && kind <= EVLOG_TASK_END &&
               test_integer(condition, (uint64_t)event->value);
    case PROPERTY_ADDRESS:
        return kind >= EVLOG_LOCK_WAIT && kind <= EVLOG_FREE &&
               test_integer(condition, (uint64_t)event->value);
    case PROPERTY_ERROR:
        return kind == EVLOG_CALL_END && test_integer(condition, event->value);
    case PROPERTY_TEXT:
        return kind == EVLOG_TEXT &&
               test_text(condition, scratch, evlog_event_text(event, scratch));
    default:
        return false;
    }
}

/* A field that is spelled just so wins over one that differs in case. */
static const struct evlog_field *find_field(const struct evlog_name *name, const char *wanted)
{
    const struct evlog_field *found = NULL;

    for (const struct evlog_field *field = name->fields; field < name->fields + name->field_count;
         field++)
        if (strcasecmp(field->name, wanted) == 0 && (!found || strcmp(field->name, wanted) == 0))
            found = field;
    return found;
}

static enum verdict test_one(struct condition *condition, const struct evlog_event *event,
                             struct duration_range duration, char *scratch)
{
    const struct evlog_field *field =
        evlog_event_has_fields(event) ? find_field(event->name, condition->field) : NULL;

    condition->has_field |= field != NULL;
    condition->has_text |= field && field->type >= EVLOG_FIELD_CHARS;
    if (!field && condition->property == PROPERTY_DURATION)
        return test_duration(condition, duration);
    if (field ? test_field(condition, event, (size_t)(field - event->name->fields), scratch)
              : test_property(condition, event, scratch))
        return VERDICT_YES;
    return VERDICT_NO;
}

enum verdict evlog_conditions_test(struct buffer *conditions, const struct evlog_event *event,
                                   struct duration_range duration, char *scratch)
{
    enum verdict any = VERDICT_NO;
    enum verdict all = VERDICT_YES;

    for (size_t i = 0; i < BUFFER_COUNT(conditions, struct condition); i++) {
        struct condition *condition = &BUFFER_ITEMS(conditions, struct condition)[i];
        enum verdict verdict = test_one(condition, event, duration, scratch);

        all = verdict < all ? verdict : all;
        if (condition->is_last) {
            any = all > any ? all : any;
            all = VERDICT_YES;
        }
    }
    return any;
}
