/* Formats a text event as printf would have. The format and the arguments are untrusted. */
#include "reader/text.h"

#include "base/decimal_point.h"
#include "base/digits.h"
#include "format/conversion.h"
#include "reader/names.h"

#include <stdio.h>

/* The conversions that have no flag, width or precision, and that nearly all formats are made of.
 */
enum step_type {
    STEP_STRING,
    STEP_SIGNED,
    STEP_UNSIGNED,
    STEP_OTHER,
    STEP_LAST /* the text after the last conversion */
};

/* Some plain text, and the conversion after it. */
struct evlog_format_step {
    uint16_t plain_size;
    uint16_t size;       /* of both */
    uint8_t type;        /* enum step_type */
    uint8_t unused_bits; /* of an integer's word */
};

struct output {
    char *at;
    char *end;
};

static size_t room(const struct output *output)
{
    return (size_t)(output->end - output->at);
}

static void put(struct output *output, struct span text)
{
    output->at =
        (char *)put_bytes((uint8_t *)output->at, text.data, smaller(text.size, room(output)));
}

static void pad(struct output *output, char filler, size_t count)
{
    count = smaller(count, room(output));
    memset(output->at, filler, count);
    output->at += count;
}

static void put_padded(struct output *output, const struct conversion *conversion, struct span text)
{
    size_t spaces = (size_t)later(conversion->width - (int64_t)text.size, 0);

    pad(output, ' ', conversion->flags & FLAG_LEFT ? 0 : spaces);
    put(output, text);
    pad(output, ' ', conversion->flags & FLAG_LEFT ? spaces : 0);
}

/* Not by snprintf(), which has %b only in recent C libraries. */
static void put_binary(struct output *output, const struct conversion *conversion, uint64_t word)
{
    const uint8_t prefix[] = {'0', (uint8_t)conversion->letter};
    size_t prefix_size = word && conversion->flags & FLAG_ALTERNATE ? sizeof prefix : 0;
    int64_t width = later(conversion->width - (int64_t)prefix_size, 0);
    bool left = conversion->flags & FLAG_LEFT;
    int64_t least = conversion->precision;
    uint8_t digits[64];
    size_t count = 0;

    if (least < 0)
        least = later(conversion->flags & FLAG_ZERO && !left ? width : 0, 1);
    for (; word; word >>= 1)
        digits[sizeof digits - ++count] = '0' + (word & 1);

    size_t size = larger(count, (uint64_t)least);
    size_t spaces = (size_t)later(width - (int64_t)size, 0);

    pad(output, ' ', left ? 0 : spaces);
    put(output, (struct span){prefix, prefix_size});
    pad(output, '0', size - count);
    put(output, (struct span){digits + sizeof digits - count, count});
    pad(output, ' ', left ? spaces : 0);
}

/* Spells the conversion anew from what was parsed, so no byte of the input reaches snprintf. */
static void spell(char format[16], const struct conversion *conversion)
{
    *format++ = '%';
    for (unsigned bit = 0; 1u << bit <= FLAG_ZERO; bit++)
        if (conversion->flags & 1u << bit)
            *format++ = CONVERSION_FLAGS[bit];
    format = stpcpy(format, "*.*");
    if (conversion->store == STORE_SIGNED || conversion->store == STORE_UNSIGNED)
        format = stpcpy(format, "ll");
    *format++ = conversion->letter;
    *format = '\0';
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
static void put_formatted(struct output *output, const struct conversion *conversion, uint64_t word)
{
    char format[16];
    size_t size = room(output);
    int width = (int)smaller((size_t)later(conversion->width, 0), size);
    int precision = (int)earlier(conversion->precision, (int64_t)size);
    double real;
    void *pointer = NULL;
    int length;

    spell(format, conversion);
    memcpy(&real, &word, sizeof real);
    memcpy(&pointer, &word, sizeof pointer);
    if (conversion->store == STORE_DOUBLE) {
        locale_t before = use_decimal_point();

        length = snprintf(output->at, size, format, width, precision, real);
        restore_locale(before);
    } else if (conversion->store == STORE_POINTER) {
        length = snprintf(output->at, size, format, width, precision, pointer);
    } else {
        length = snprintf(output->at, size, format, width, precision, (long long)word);
    }
    if (length > 0 && size)
        output->at += smaller((size_t)length, size - 1);
}
#pragma GCC diagnostic pop

static unsigned unused_bits(const struct conversion *conversion)
{
    return conversion->bits && conversion->bits < 64 ? 64 - conversion->bits : 0;
}

static void put_number(struct output *output, const struct conversion *conversion, uint64_t word)
{
    unsigned unused = unused_bits(conversion);
    uint8_t character = (uint8_t)word;

    if (conversion->store == STORE_SIGNED)
        word = (uint64_t)((int64_t)(word << unused) >> unused);
    else if (conversion->store == STORE_UNSIGNED)
        word = word << unused >> unused;

    if (conversion->letter == 'c')
        put_padded(output, conversion, (struct span){&character, 1});
    else if (conversion->letter == 'b' || conversion->letter == 'B')
        put_binary(output, conversion, word);
    else
        put_formatted(output, conversion, word);
}

static void take_stars(struct cursor *arguments, struct conversion *conversion)
{
    if (conversion->width == CONVERSION_STAR) {
        int64_t width = (int32_t)take_fixed(arguments, 8);

        conversion->flags |= width < 0 ? FLAG_LEFT : 0;
        conversion->width = (int)earlier(width < 0 ? -width : width, EVLOG_MAX_TEXT);
    }
    if (conversion->precision == CONVERSION_STAR)
        conversion->precision = (int)later((int32_t)take_fixed(arguments, 8), CONVERSION_ABSENT);
}

static struct span take_text(struct cursor *arguments, int precision)
{
    uint64_t size = take_fixed(arguments, 4);

    /* As glibc does, which prints all of "(null)" or none of it. */
    if (size == NULL_STRING_SIZE)
        return span_of(precision < 0 || precision >= 6 ? "(null)" : "");

    struct span text = take_bytes(arguments, size);
    if (precision >= 0)
        text.size = smaller(text.size, (size_t)precision);
    return text;
}

static void put_conversion(struct output *output, struct conversion *conversion,
                           struct cursor *arguments)
{
    struct span text = {0};
    uint64_t word = 0;

    if (conversion->store == STORE_FORMATTED) {
        conversion->width = CONVERSION_ABSENT;
        conversion->precision = CONVERSION_ABSENT;
    }
    if (conversion->store == STORE_NOTHING) {
        if (conversion->letter != 'n')
            put(output, conversion->letter == '%' ? span_of("%") : conversion->text);
        return;
    }
    take_stars(arguments, conversion);

    bool is_text = conversion->store == STORE_STRING || conversion->store == STORE_FORMATTED;
    if (is_text)
        text = take_text(arguments, conversion->precision);
    else
        word = take_fixed(arguments, 8);

    if (arguments->failed)
        put(output, conversion->text);
    else if (is_text)
        put_padded(output, conversion, text);
    else
        put_number(output, conversion, word);
}

static enum step_type type_of(const struct conversion *conversion)
{
    if (conversion->flags || conversion->width != CONVERSION_ABSENT ||
        conversion->precision != CONVERSION_ABSENT)
        return STEP_OTHER;
    if (conversion->store == STORE_UNSIGNED && conversion->letter == 'u')
        return STEP_UNSIGNED;
    return conversion->store == STORE_STRING   ? STEP_STRING
           : conversion->store == STORE_SIGNED ? STEP_SIGNED
                                               : STEP_OTHER;
}

struct evlog_format_step *evlog_format_steps(struct context *context, struct span text)
{
    struct cursor format = cursor_over(text);
    struct conversion conversion;
    struct span plain;
    size_t count = 0;

    while (evlog_conversion_next(&format, &plain, &conversion))
        count++;

    struct evlog_format_step *steps =
        count ? evlog_allocate(context, (count + 1) * sizeof *steps) : NULL;
    if (!steps)
        return NULL;
    format = cursor_over(text);
    for (size_t i = 0; evlog_conversion_next(&format, &plain, &conversion); i++)
        steps[i] = (struct evlog_format_step){
            (uint16_t)plain.size, (uint16_t)(plain.size + conversion.text.size),
            (uint8_t)type_of(&conversion), (uint8_t)unused_bits(&conversion)};
    steps[count] = (struct evlog_format_step){(uint16_t)plain.size, .type = STEP_LAST};
    return steps;
}

/* Takes one conversion of any sort with the text before it. Returns false after the last text. */
static bool put_any(struct output *output, struct cursor *format, struct cursor *arguments)
{
    struct conversion conversion;
    struct span plain;
    bool has_conversion = evlog_conversion_next(format, &plain, &conversion);

    put(output, plain);
    if (has_conversion)
        put_conversion(output, &conversion, arguments);
    return has_conversion;
}

/* Puts the step's argument, or returns NULL if that needs put_any(). There is room for it. */
static inline char *put_simple(char *to, struct evlog_format_step step, const uint8_t **argument,
                               size_t left)
{
    const uint8_t *at = *argument;

    if (step.type == STEP_STRING) {
        if (left < 4 || load32(at) > left - 4)
            return NULL;
        *argument = at + 4 + load32(at);
        return mempcpy(to, at + 4, load32(at));
    }
    if (step.type == STEP_OTHER || left < 8)
        return NULL;

    uint64_t word = load64(at) << step.unused_bits;
    *argument = at + 8;
    return step.type == STEP_SIGNED ? put_integer(to, (int64_t)word >> step.unused_bits)
                                    : put_unsigned(to, word >> step.unused_bits);
}

size_t evlog_event_text(const struct evlog_event *event, char *text)
{
    const struct evlog_name *name = event->name;
    const struct evlog_format_step *step = name->format_steps;
    const uint8_t *format = (const uint8_t *)name->text, *format_end = format + name->length;
    const uint8_t *argument = event->payload,
                  *arguments_end = event->size ? argument + event->size : argument;
    /* No simple step can give more than this. */
    const size_t most = (size_t)name->length + event->size + DIGITS_ROOM;
    char *to = text, *end = text + EVLOG_MAX_TEXT;

    for (bool failed = false;; step = step ? step + 1 : NULL) {
        if (step && !failed && (size_t)(end - to) >= most) {
            char *after = mempcpy(to, format, step->plain_size);

            if (step->type == STEP_LAST)
                return (size_t)(after - text);
            if ((after = put_simple(after, *step, &argument, (size_t)(arguments_end - argument)))) {
                to = after;
                format += step->size;
                continue;
            }
        }

        struct output output = {to, end};
        struct cursor rest = {format, format_end, false};
        struct cursor arguments = {argument, arguments_end, failed};

        if (!put_any(&output, &rest, &arguments))
            return (size_t)(output.at - text);
        to = output.at;
        format = rest.at;
        argument = arguments.at;
        failed = arguments.failed;
    }
}
