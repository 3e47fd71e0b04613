/* Formats a text event as printf would have. The format and the arguments are untrusted. */
#include "format/conversion.h"
#include "reader/names.h"

#include <stdio.h>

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

static void put_decimal(struct output *output, uint64_t magnitude, bool negative)
{
    uint8_t digits[21];
    uint8_t *first = digits + sizeof digits;

    do
        *--first = (uint8_t)('0' + magnitude % 10);
    while (magnitude /= 10);
    if (negative)
        *--first = '-';
    put(output, (struct span){first, (size_t)(digits + sizeof digits - first)});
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
    if (conversion->store == STORE_DOUBLE)
        length = snprintf(output->at, size, format, width, precision, real);
    else if (conversion->store == STORE_POINTER)
        length = snprintf(output->at, size, format, width, precision, pointer);
    else
        length = snprintf(output->at, size, format, width, precision, (long long)word);
    if (length > 0 && size)
        output->at += smaller((size_t)length, size - 1);
}
#pragma GCC diagnostic pop

static void put_number(struct output *output, const struct conversion *conversion, uint64_t word)
{
    unsigned unused = conversion->bits && conversion->bits < 64 ? 64 - conversion->bits : 0;
    bool plain = !conversion->flags && conversion->width <= 0 && conversion->precision < 0;
    uint8_t character = (uint8_t)word;

    if (conversion->store == STORE_SIGNED)
        word = (uint64_t)((int64_t)(word << unused) >> unused);
    else if (conversion->store == STORE_UNSIGNED)
        word = word << unused >> unused;

    if (conversion->letter == 'c')
        put_padded(output, conversion, (struct span){&character, 1});
    else if (conversion->letter == 'b' || conversion->letter == 'B')
        put_binary(output, conversion, word);
    else if (plain && conversion->store == STORE_SIGNED)
        put_decimal(output, (int64_t)word < 0 ? 0 - word : word, (int64_t)word < 0);
    else if (plain && conversion->letter == 'u')
        put_decimal(output, word, false);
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

size_t evlog_event_text(const struct evlog_event *event, char *text)
{
    struct output output = {text, text + EVLOG_MAX_TEXT};
    struct cursor format = cursor_over(name_text(event->name));
    struct cursor arguments = cursor_over((struct span){event->payload, event->size});
    struct conversion conversion;
    struct span plain;

    while (evlog_conversion_next(&format, &plain, &conversion)) {
        put(&output, plain);
        put_conversion(&output, &conversion, &arguments);
    }
    put(&output, plain);
    return (size_t)(output.at - text);
}
