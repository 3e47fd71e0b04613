#include "reader/filter/condition.h"

#include "format/kinds.h"

#include <fnmatch.h>

#define OUTCOME_UNEQUAL (OUTCOME_LESS | OUTCOME_GREATER)

/*
 * Tests a value that has no order, such as a text or a NaN. If it is not equal, it passes only
 * "!=", and not "<" or ">".
 */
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

/* A float is compared with the float that is nearest, so that `ratio=0.1` finds one. */
static bool test_real(const struct condition *condition, double value, bool is_single)
{
    double other = is_single ? (float)condition->real : condition->real;

    return satisfies(condition, condition->is_number ? compare_reals(value, other) : 0);
}

/* The text is in the scratch space. */
static bool test_text(struct condition *condition, char *text, size_t size)
{
    text[size] = '\0';

    bool equal = evlog_pattern_matches(&condition->pattern, text, size);
    condition->has_text = true;
    condition->has_equal |= equal;
    return satisfies_equality(condition, equal);
}

static bool test_bytes(struct condition *condition, const struct evlog_value *value, char *scratch)
{
    const char *pattern = condition->text + (strncasecmp(condition->text, "0x", 2) ? 0 : 2);

    for (size_t i = 0; i < value->size; i++) {
        scratch[2 * i] = "0123456789abcdef"[value->bytes[i] >> 4];
        scratch[2 * i + 1] = "0123456789abcdef"[value->bytes[i] & 15];
    }
    scratch[2 * value->size] = '\0';
    condition->has_text = true;
    return satisfies_equality(condition, fnmatch(pattern, scratch, FNM_CASEFOLD) == 0);
}

/* An enum is equal to a word if any of the labels of its value is. Case does not count. */
static bool test_label(struct condition *condition, const struct evlog_value *value)
{
    const struct evlog_field *field = value->field;
    uint64_t number = value->unsigned_value | (uint64_t)value->signed_value;
    bool is_new = !condition->has_label && condition->last_labels != field->labels, equal = false;

    for (size_t i = 0; i < field->label_count; i++) {
        const struct evlog_enumerator *label = &field->labels[i];

        if ((label->value == number || is_new) &&
            !fnmatch(condition->text, label->name, FNM_CASEFOLD)) {
            condition->has_label = true;
            equal |= label->value == number;
        } else if (is_new) {
            evlog_near_consider(&condition->near_labels, condition->text, label->name);
        }
    }
    condition->last_labels = field->labels;
    return satisfies_equality(condition, equal);
}

static bool test_value(struct condition *condition, const struct evlog_value *value, char *scratch);

/* An array passes if any element does, and is unequal if no element is equal. */
static bool test_array(struct condition *condition, const struct evlog_value *array, char *scratch)
{
    bool needs_all = condition->outcomes == OUTCOME_UNEQUAL;
    struct evlog_value element;

    for (size_t i = 0; evlog_value_element(array, i, &element); i++)
        if (test_value(condition, &element, scratch) != needs_all)
            return !needs_all;
    return needs_all;
}

static bool test_value(struct condition *condition, const struct evlog_value *value, char *scratch)
{
    if (value->type == EVLOG_FIELD_ARRAY)
        return test_array(condition, value, scratch);
    if (!condition->is_number && value->field && value->field->label_count)
        return test_label(condition, value);
    if (value->type == EVLOG_FIELD_CHARS) {
        put_bytes((uint8_t *)scratch, value->bytes, value->size);
        return test_text(condition, scratch, value->size);
    }
    if (value->type == EVLOG_FIELD_BYTES)
        return test_bytes(condition, value, scratch);
    condition->has_number = true;
    if (value->type == EVLOG_FIELD_FLOAT)
        return test_real(condition, value->float_value, value->is_single);
    return test_integer(condition, value->type == EVLOG_FIELD_SIGNED
                                       ? (int128)value->signed_value
                                       : (int128)value->unsigned_value);
}

static enum verdict test_duration(const struct condition *condition, struct duration_range range)
{
    unsigned least = compare_integer(condition, range.least_ns);
    unsigned most = compare_integer(condition, range.most_ns);
    unsigned possible = least | most | (least != most ? OUTCOME_EQUAL : 0);

    if (!(possible & condition->outcomes))
        return VERDICT_NO;
    return possible & ~condition->outcomes ? VERDICT_OPEN : VERDICT_YES;
}

static bool give_number(struct evlog_value *value, bool exists, uint64_t number, bool is_signed)
{
    *value = (struct evlog_value){.unsigned_value = number,
                                  .signed_value = (int64_t)number,
                                  .type = is_signed ? EVLOG_FIELD_SIGNED : EVLOG_FIELD_UNSIGNED};
    return exists;
}

static bool give_reading(struct evlog_value *value, const struct evlog_event *event)
{
    *value = (struct evlog_value){.type = EVLOG_FIELD_FLOAT};
    return evlog_event_real(event, &value->float_value) ||
           give_number(value, true, (uint64_t)event->value, true);
}

/* Returns false if the event does not have the property. Text and durations are not among these. */
static bool find_property(enum property property, const struct evlog_event *event,
                          struct evlog_value *value)
{
    enum evlog_kind kind = event->kind;
    uint64_t number = (uint64_t)event->value;

    switch (property) {
    case PROPERTY_VALUE:
        return kind == EVLOG_COUNTER && give_reading(value, event);
    case PROPERTY_SIZE:
        if (kind == EVLOG_ALLOC)
            return give_number(value, true, evlog_event_word(event, 1), false);
        return give_number(value, kind == EVLOG_MESSAGE || (kind == EVLOG_BEGIN && event->size),
                           event->size, false);
    case PROPERTY_ID:
        return give_number(value, kind_of(kind)->value == VALUE_TASK_ID, number, false);
    case PROPERTY_ADDRESS:
        return give_number(value, kind_of(kind)->value == VALUE_ADDRESS, number, false);
    case PROPERTY_ERROR:
        return give_number(value, kind == EVLOG_CALL_END, number, true);
    case PROPERTY_LINE:
        return give_number(value, event->name->line, event->name->line, false);
    case PROPERTY_FILE:
        if (!event->name->line)
            return false;
        *value = (struct evlog_value){.bytes = (const uint8_t *)event->name->file,
                                      .size = strlen(event->name->file),
                                      .type = EVLOG_FIELD_CHARS};
        return true;
    default:
        return false;
    }
}

/* For the remark on a field that no event has. Each name is looked at about once. */
static void note_fields(struct condition *condition, const struct evlog_name *name)
{
    const struct evlog_name **noted = &condition->noted_names[name->index % NOTED_NAMES];

    for (size_t i = 0; *noted != name && i < name->field_count; i++)
        evlog_near_consider(&condition->near_fields, condition->field, name->fields[i].name);
    *noted = name;
}

static enum verdict test_one(struct condition *condition, const struct subject *subject,
                             char *scratch)
{
    const struct evlog_event *event = subject->event, *holder = subject->end ? subject->end : event;
    struct evlog_value value;
    bool is_field = evlog_event_find(holder, condition->field, &value);

    if (!is_field && !condition->has_field) {
        note_fields(condition, event->name);
        if (holder->size)
            note_fields(condition, holder->name);
    }
    if (!is_field && condition->property == PROPERTY_DURATION) {
        if (subject->duration.least_ns > subject->duration.most_ns)
            return VERDICT_NO;
        condition->has_field = true;
        return test_duration(condition, subject->duration);
    }
    if (subject->awaits_end)
        return VERDICT_OPEN;
    if (condition->property == PROPERTY_TEXT && event->kind == EVLOG_TEXT) {
        condition->has_field = true;
        return test_text(condition, scratch, evlog_event_text(event, scratch)) ? VERDICT_YES
                                                                               : VERDICT_NO;
    }
    if (!is_field && !find_property(condition->property,
                                    condition->property == PROPERTY_ERROR ? holder : event, &value))
        return VERDICT_NO;
    condition->has_field = true;
    return test_value(condition, &value, scratch) ? VERDICT_YES : VERDICT_NO;
}

enum verdict evlog_conditions_test(struct buffer *conditions, const struct subject *subject,
                                   char *scratch)
{
    enum verdict any = VERDICT_NO;
    enum verdict all = VERDICT_YES;

    for (size_t i = 0; i < BUFFER_COUNT(conditions, struct condition); i++) {
        struct condition *condition = &BUFFER_ITEMS(conditions, struct condition)[i];
        /* Until a condition has met its number, it is tested anyway, for the sake of remarks. */
        bool is_moot = all == VERDICT_NO && condition->is_number && condition->has_number;
        enum verdict verdict = is_moot ? VERDICT_NO : test_one(condition, subject, scratch);

        all = verdict < all ? verdict : all;
        if (condition->is_last) {
            any = all > any ? all : any;
            all = VERDICT_YES;
        }
    }
    return any;
}

static void remark_on(struct context *context, const struct condition *condition)
{
    bool has_only_labels = condition->last_labels && !condition->has_text;

    /* A search for text may pass over texts without showing them to the condition. */
    if (!condition->has_field && condition->property != PROPERTY_TEXT)
        evlog_remark(context, "--where: no event that was read has a field '%.200s'%s",
                     condition->field, evlog_near_suggest(&condition->near_fields).text);
    else if (condition->looks_joined && !condition->has_equal && !condition->has_number)
        evlog_remark(context,
                     "--where: '%.200s' was taken as one value, which no '%.200s' has; join "
                     "conditions with && or ||",
                     condition->text, condition->field);
    else if (has_only_labels && !condition->has_label)
        evlog_remark(context, "--where: the enum '%.200s' has no name '%.200s'%s", condition->field,
                     condition->text, evlog_near_suggest(&condition->near_labels).text);
    else if (!condition->is_number && condition->has_number && !condition->has_text &&
             !condition->has_label)
        evlog_remark(
            context,
            "--where: '%.200s' is a number and '%.200s' is not; join conditions with && or ||",
            condition->field, condition->text);
    else if (is_ordered(condition) && condition->has_text && !condition->has_number)
        evlog_remark(context, "--where: '%.200s' is text, which has no order; use = or !=",
                     condition->field);
}

void evlog_conditions_remark(struct context *context, const struct buffer *conditions)
{
    for (size_t i = 0; i < BUFFER_COUNT(conditions, struct condition); i++)
        remark_on(context, &BUFFER_ITEMS(conditions, struct condition)[i]);
}
