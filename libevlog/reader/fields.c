/* The fields of an event: those of its payload, of its phase's or call's begin, or a text's
 * arguments. */
#include "format/conversion.h"
#include "format/row.h"
#include "reader/names.h"

#include <strings.h>

#define MAX_ARGUMENTS 128

__extension__ typedef unsigned __int128 bit_window;

bool evlog_event_has_fields(const struct evlog_event *event)
{
    size_t start = row_fields_start(event->kind);
    /* A plain begin or end of a described name has no payload, and not an empty field. */
    bool has_payload =
        event->kind == EVLOG_MESSAGE ||
        (event->size > start && (start || event->kind == EVLOG_BEGIN || event->kind == EVLOG_END));

    return event->name->field_count && has_payload &&
           event->size - start >= event->name->least_size &&
           event->size - start <= event->name->most_size;
}

static double float_of(uint64_t bits, size_t size)
{
    float narrow;
    double wide;

    memcpy(&narrow, &bits, sizeof narrow);
    memcpy(&wide, &bits, sizeof wide);
    return size == sizeof narrow ? narrow : wide;
}

static const char *label_of(const struct evlog_field *field, uint64_t value)
{
    size_t low = 0;

    for (size_t high = field->label_count; low < high;) {
        size_t middle = (low + high) / 2;

        if (field->labels[middle].value < value)
            low = middle + 1;
        else
            high = middle;
    }
    return low < field->label_count && field->labels[low].value == value ? field->labels[low].name
                                                                         : NULL;
}

/* Sets a value from the low `count` bits of a word, and returns them as 64. */
static inline uint64_t set_number(struct evlog_value *value, uint64_t bits, unsigned count)
{
    unsigned unused = 64 - count;

    if (value->type == EVLOG_FIELD_SIGNED)
        return (uint64_t)(value->signed_value = (int64_t)(bits << unused) >> unused);
    bits = bits << unused >> unused;
    if (value->type == EVLOG_FIELD_FLOAT) {
        value->float_value = float_of(bits, count / 8);
        value->is_single = count == 32;
    } else {
        value->unsigned_value = value->type == EVLOG_FIELD_BOOL ? bits != 0 : bits;
    }
    return bits;
}

static uint64_t load_bit_field(const struct evlog_field *field, const uint8_t *bytes)
{
    bit_window window = 0;

    memcpy(&window, bytes, field->size);
    return (uint64_t)(window >> field->bit_offset);
}

/* Decodes a field, or a part of an array that has `level` dimensions of it outside. */
static inline void decode(const struct evlog_field *field, uint8_t level, const uint8_t *bytes,
                          size_t size, struct evlog_value *value)
{
    *value = (struct evlog_value){.bytes = bytes,
                                  .size = size,
                                  .name = field->name,
                                  .field = field,
                                  .type = field->element_type,
                                  .level = level};
    if (level < field->dimension_count) {
        size_t stride = field->element_size;

        for (size_t i = level + 1U; i < field->dimension_count; i++)
            stride *= field->dimensions[i];
        value->type = EVLOG_FIELD_ARRAY;
        value->count = (uint32_t)(size / stride);
        value->size = value->count * stride;
    } else if (value->type == EVLOG_FIELD_CHARS) {
        value->size = size ? strnlen((const char *)bytes, size) : 0;
    } else if (value->type != EVLOG_FIELD_BYTES) {
        uint64_t bits = field->bit_count ? load_bit_field(field, bytes)
                        : size == 8      ? load64(bytes)
                        : size == 4      ? load32(bytes)
                        : size == 2      ? (uint64_t)(bytes[0] | bytes[1] << 8)
                                         : bytes[0];

        bits = set_number(value, bits, field->bit_count ? field->bit_count : 8 * (unsigned)size);
        if (field->label_count)
            value->label = label_of(field, bits);
    }
}

void evlog_event_field(const struct evlog_event *event, size_t index, struct evlog_value *value)
{
    const struct evlog_field *field = &event->name->fields[index];
    size_t at = row_fields_start(event->kind) + field->offset;

    for (size_t i = 1; i < field->string_number && at < event->size; i++) {
        at += strnlen((const char *)event->payload + at, event->size - at);
        at += at < event->size;
    }
    decode(field, 0, event->payload + at, field->size ? field->size : event->size - at, value);
}

bool evlog_value_element(const struct evlog_value *array, size_t index, struct evlog_value *element)
{
    if (index >= array->count)
        return false;

    size_t stride = array->size / array->count;
    decode(array->field, array->level + 1, array->bytes + index * stride, stride, element);
    return true;
}

/* A walk over what a text event stores, in the order of its format. */
struct argument_walk {
    struct cursor format;
    struct cursor stored;
    unsigned counted; /* the arguments so far that the format does not number itself */
    size_t wanted;    /* the number of the one to find, or 0 to keep each at its number */
    struct evlog_value *values;
    size_t highest; /* number that has been kept */
};

static const char *argument_name(size_t number)
{
#define TEN(start)                                                                          \
    start "0", start "1", start "2", start "3", start "4", start "5", start "6", start "7", \
        start "8", start "9"
    static const char names[][8] = {
        TEN("arg"),  TEN("arg1"), TEN("arg2"), TEN("arg3"),  TEN("arg4"),  TEN("arg5"), TEN("arg6"),
        TEN("arg7"), TEN("arg8"), TEN("arg9"), TEN("arg10"), TEN("arg11"), TEN("arg12")};
#undef TEN
    return names[number];
}

/* `number` is 0 unless the format gives it, as in "%2$s". */
static void keep_argument(struct argument_walk *walk, size_t number, struct evlog_value value)
{
    number = number ? number : ++walk->counted;
    if (walk->stored.failed || number > MAX_ARGUMENTS || (walk->wanted && number != walk->wanted))
        return;
    for (; !walk->wanted && walk->highest < number; walk->highest++)
        walk->values[walk->highest].name = NULL;
    value.name = argument_name(number);
    walk->values[walk->wanted ? 0 : number - 1] = value;
    walk->highest = walk->wanted ? number : walk->highest;
}

static struct evlog_value take_number(struct cursor *stored, enum evlog_field_type type,
                                      unsigned bits)
{
    struct evlog_value value = {.type = type};

    set_number(&value, take_fixed(stored, 8), bits && bits < 64 ? bits : 64);
    return value;
}

static struct evlog_value take_argument(struct cursor *stored, const struct conversion *conversion)
{
    struct span text;

    if (conversion->store == STORE_STRING || conversion->store == STORE_FORMATTED) {
        uint64_t size = take_fixed(stored, 4);

        text = size == NULL_STRING_SIZE ? span_of("(null)") : take_bytes(stored, size);
    } else if (conversion->letter == 'c') {
        text = take_bytes(stored, 8);
        text.size = text.size && text.data[0];
    } else if (conversion->store == STORE_DOUBLE || conversion->store == STORE_POINTER) {
        return take_number(
            stored, conversion->store == STORE_DOUBLE ? EVLOG_FIELD_FLOAT : EVLOG_FIELD_POINTER,
            64);
    } else {
        return take_number(
            stored, conversion->store == STORE_SIGNED ? EVLOG_FIELD_SIGNED : EVLOG_FIELD_UNSIGNED,
            conversion->bits);
    }
    return (struct evlog_value){.bytes = text.data, .size = text.size, .type = EVLOG_FIELD_CHARS};
}

/* Arguments are numbered as in the call, so a `*` counts and %m does not. Returns the highest. */
static size_t walk_arguments(const struct evlog_event *event, size_t wanted,
                             struct evlog_value *values)
{
    struct argument_walk walk = {cursor_over(name_text(event->name)),
                                 cursor_over((struct span){event->payload, event->size}),
                                 .wanted = wanted, .values = values};
    struct conversion conversion;
    struct span plain;

    while (!(wanted && walk.highest) && evlog_conversion_next(&walk.format, &plain, &conversion)) {
        bool has_words = conversion.store != STORE_NOTHING && conversion.store != STORE_FORMATTED;

        if (!has_words && conversion.letter && conversion.letter != '%')
            walk.counted += (conversion.width == CONVERSION_STAR) +
                            (conversion.precision == CONVERSION_STAR) + (conversion.letter == 'n');
        if (has_words && conversion.width == CONVERSION_STAR)
            keep_argument(&walk, conversion.width_argument,
                          take_number(&walk.stored, EVLOG_FIELD_SIGNED, 32));
        if (has_words && conversion.precision == CONVERSION_STAR)
            keep_argument(&walk, conversion.precision_argument,
                          take_number(&walk.stored, EVLOG_FIELD_SIGNED, 32));
        if (conversion.store == STORE_NOTHING)
            continue;

        struct evlog_value value = take_argument(&walk.stored, &conversion);
        if (conversion.letter != 'm')
            keep_argument(&walk, conversion.value_argument, value);
    }
    return walk.highest;
}

static size_t list_arguments(const struct evlog_event *event, struct evlog_value *values)
{
    size_t count = 0;

    for (size_t i = 0, highest = walk_arguments(event, 0, values); i < highest; i++)
        if (values[i].name)
            values[count++] = values[i];
    return count;
}

static const struct evlog_event *begin_with_fields(const struct evlog_event *event)
{
    return (event->kind == EVLOG_END || event->kind == EVLOG_CALL_END) && event->opener &&
                   evlog_event_has_fields(event->opener)
               ? event->opener
               : NULL;
}

size_t evlog_event_fields(const struct evlog_event *event, struct evlog_value *values)
{
    const struct evlog_event *begin = begin_with_fields(event);
    size_t inherited = begin ? begin->name->field_count : 0, count = inherited;
    size_t own = evlog_event_has_fields(event) ? event->name->field_count : 0;

    if (event->kind == EVLOG_TEXT)
        return list_arguments(event, values);
    for (size_t i = 0; i < inherited; i++)
        evlog_event_field(begin, i, &values[i]);
    for (size_t i = 0; i < own; i++) {
        size_t place = 0;

        while (place < inherited && strcmp(values[place].name, event->name->fields[i].name) != 0)
            place++;
        evlog_event_field(event, i, &values[place < inherited ? place : count++]);
    }
    return count;
}

/* Takes a number of up to six digits. Returns NULL if there is none. */
static const char *after_number(const char *text, size_t *number)
{
    size_t digits = 0;

    for (*number = 0; digits < 6 && text[digits] >= '0' && text[digits] <= '9'; digits++)
        *number = *number * 10 + (size_t)(text[digits] - '0');
    return digits ? text + digits : NULL;
}

/* Follows indexes like "[1][2]" into an array. */
static bool select_element(const char *indexes, struct evlog_value *value)
{
    for (size_t index; *indexes; indexes++)
        if (*indexes != '[' || !(indexes = after_number(indexes + 1, &index)) || *indexes != ']' ||
            !evlog_value_element(value, index, value))
            return false;
    return true;
}

/* Names of fields are so short that a call of strcmp() would cost more than this. */
static inline bool is_same_name(const char *a, const char *b)
{
    while (*a && *a == *b)
        a++, b++;
    return *a == *b;
}

static bool find_exactly(const struct evlog_event *event, const char *name,
                         struct evlog_value *value)
{
    for (size_t i = 0; i < event->name->field_count; i++) {
        if (is_same_name(event->name->fields[i].name, name)) {
            evlog_event_field(event, i, value);
            return true;
        }
    }
    return false;
}

static bool find_loosely(const struct evlog_event *event, const char *name,
                         struct evlog_value *value)
{
    for (size_t i = 0; i < event->name->field_count; i++) {
        const char *known = event->name->fields[i].name;

        if ((*known | ' ') != (*name | ' ') || strncasecmp(known, name, strlen(known)) != 0)
            continue;
        evlog_event_field(event, i, value);
        if (select_element(name + strlen(known), value))
            return true;
    }
    return false;
}

bool evlog_event_find(const struct evlog_event *event, const char *name, struct evlog_value *value)
{
    const struct evlog_event *begin = begin_with_fields(event);
    bool has_own = evlog_event_has_fields(event);

    if (event->kind == EVLOG_TEXT) {
        size_t number;
        const char *end = (*name | ' ') != 'a' || strncasecmp(name, "arg", 3)
                              ? NULL
                              : after_number(name + 3, &number);

        return end && !*end && number && walk_arguments(event, number, value);
    }
    return (has_own && find_exactly(event, name, value)) ||
           (begin && find_exactly(begin, name, value)) ||
           (has_own && find_loosely(event, name, value)) ||
           (begin && find_loosely(begin, name, value));
}
