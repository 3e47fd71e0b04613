#include "writer/emit/arguments.h"

#include "format/conversion.h"
#include "format/row.h"

#include <errno.h>
#include <stdio.h>
#include <wchar.h>

#define MAX_ARGUMENTS 128

union argument {
    int64_t integer;
    double real;
    long double long_real;
    const void *pointer;
};

/* A conversion's arguments, as indexes from 1; 0 where it takes none. */
struct places {
    unsigned width;
    unsigned precision;
    unsigned value;
};

/* Counts all that is put, and keeps what fits. */
struct sink {
    uint8_t *to;
    size_t room;
    size_t size;
};

static bool takes_value(const struct conversion *conversion)
{
    return conversion->letter && conversion->letter != '%' && conversion->letter != 'm';
}

static enum argument_type type_of(const struct conversion *conversion)
{
    if (strchr("aAeEfFgG", conversion->letter))
        return conversion->bits == 128 ? ARGUMENT_LONG_DOUBLE : ARGUMENT_DOUBLE;
    if (strchr("sS", conversion->letter))
        return ARGUMENT_STRING;
    if (strchr("cC", conversion->letter))
        return ARGUMENT_INT;
    return conversion->bits == 64 || strchr("pn", conversion->letter) ? ARGUMENT_LONG
                                                                      : ARGUMENT_INT;
}

uint32_t evlog_arguments_signature(struct span format)
{
    struct cursor cursor = cursor_over(format);
    struct conversion conversion;
    struct span plain;
    uint32_t types = 0;
    unsigned count = 0;

    while (evlog_conversion_next(&cursor, &plain, &conversion)) {
        if (conversion.width == CONVERSION_STAR || conversion.precision == CONVERSION_STAR)
            return 0;
        if (conversion.letter == '%')
            continue;
        if (conversion.store == STORE_NOTHING || conversion.store == STORE_FORMATTED ||
            conversion.value_argument || count == SIGNATURE_MOST ||
            (conversion.store == STORE_STRING && conversion.precision != CONVERSION_ABSENT))
            return 0;
        types |= (uint32_t)type_of(&conversion) << 2 * count++;
    }
    return types | 1U << 2 * count;
}

static void put(struct sink *sink, const void *data, size_t size)
{
    if (sink->to && sink->size + size <= sink->room)
        put_bytes(sink->to + sink->size, data, size);
    sink->size += size;
}

static void put_text(struct sink *sink, const char *text, int64_t precision)
{
    size_t most =
        precision < 0 || precision > ROW_MAX_PAYLOAD ? ROW_MAX_PAYLOAD : (size_t)precision;
    uint32_t size = text ? (uint32_t)strnlen(text, most) : NULL_STRING_SIZE;

    put(sink, &size, sizeof size);
    put(sink, text, text ? size : 0);
}

static void fetch(enum argument_type type, va_list *arguments, union argument *argument)
{
    if (type == ARGUMENT_INT)
        argument->integer = va_arg(*arguments, int);
    else if (type == ARGUMENT_LONG)
        argument->integer = va_arg(*arguments, int64_t);
    else if (type == ARGUMENT_DOUBLE)
        argument->real = va_arg(*arguments, double);
    else if (type == ARGUMENT_STRING)
        argument->pointer = va_arg(*arguments, const void *);
    else
        argument->long_real = va_arg(*arguments, long double);
}

static struct places places_of(const struct conversion *conversion, unsigned *last)
{
    struct places places = {0};

    if (conversion->width == CONVERSION_STAR)
        places.width = conversion->width_argument ? conversion->width_argument : ++*last;
    if (conversion->precision == CONVERSION_STAR)
        places.precision =
            conversion->precision_argument ? conversion->precision_argument : ++*last;
    if (takes_value(conversion))
        places.value = conversion->value_argument ? conversion->value_argument : ++*last;
    return places;
}

/* A format may take its arguments in any order, so all are fetched first. */
static bool fetch_all(union argument *all, struct span format, va_list *arguments)
{
    uint8_t types[MAX_ARGUMENTS + 1] = {ARGUMENT_INT};
    struct cursor cursor = cursor_over(format);
    struct conversion conversion;
    struct span plain;
    unsigned last = 0, count = 0;

    while (evlog_conversion_next(&cursor, &plain, &conversion)) {
        struct places places = places_of(&conversion, &last);

        count = places.width > count ? places.width : count;
        count = places.precision > count ? places.precision : count;
        count = places.value > count ? places.value : count;
        if (count > MAX_ARGUMENTS)
            return false;
        if (places.value)
            types[places.value] = (uint8_t)type_of(&conversion);
    }
    all[0].integer = 0;
    for (unsigned i = 1; i <= count; i++)
        fetch(types[i], arguments, &all[i]);
    return true;
}

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"

static int format_now(char *to, size_t room, const struct conversion *conversion, int width,
                      int precision, const union argument *value)
{
    enum argument_type type = type_of(conversion);
    bool wide = strchr("cCsS", conversion->letter) != NULL;
    char format[16], *at = format;

    *at++ = '%';
    for (size_t i = 0; CONVERSION_FLAGS[i]; i++)
        if (conversion->flags & 1U << i)
            *at++ = CONVERSION_FLAGS[i];
    at = stpcpy(at, "*.*");
    at = stpcpy(at, type == ARGUMENT_LONG_DOUBLE    ? "L"
                    : type == ARGUMENT_LONG || wide ? "l"
                    : conversion->bits == 16        ? "h"
                    : conversion->bits == 8         ? "hh"
                                                    : "");
    at[0] = (char)(wide ? conversion->letter | 0x20 : conversion->letter);
    at[1] = 0;

    if (type == ARGUMENT_LONG_DOUBLE)
        return snprintf(to, room, format, width, precision, value->long_real);
    if (type == ARGUMENT_DOUBLE)
        return snprintf(to, room, format, width, precision, value->real);
    if (type == ARGUMENT_STRING)
        return snprintf(to, room, format, width, precision, value->pointer);
    if (type == ARGUMENT_LONG)
        return snprintf(to, room, format, width, precision, value->integer);
    return snprintf(to, room, format, width, precision, (int)value->integer);
}

#pragma GCC diagnostic pop

/* snprintf() needs a byte for its NUL, so the text is made one byte early and then moved. */
static void put_formatted(struct sink *sink, const struct conversion *conversion, int width,
                          int precision, const union argument *value)
{
    bool fits = sink->to && sink->size + sizeof(uint32_t) <= sink->room;
    char *text = fits ? (char *)sink->to + sink->size + sizeof(uint32_t) - 1 : NULL;
    size_t room = fits ? sink->room - sink->size - sizeof(uint32_t) + 1 : 0;

    if (width > ROW_MAX_PAYLOAD || width < -ROW_MAX_PAYLOAD) {
        sink->size += ROW_MAX_PAYLOAD + 1;
        return;
    }

    int length = format_now(text, room, conversion, width,
                            precision > ROW_MAX_PAYLOAD ? ROW_MAX_PAYLOAD : precision, value);
    uint32_t size = length < 0 ? 0 : (uint32_t)length;
    if (size < room)
        memmove(text + 1, text, size);
    put(sink, &size, sizeof size);
    sink->size += size;
}

static void put_parsed(struct sink *sink, struct span format, va_list *arguments, int error)
{
    union argument all[MAX_ARGUMENTS + 1];
    struct cursor cursor = cursor_over(format);
    struct conversion conversion;
    struct span plain;
    unsigned last = 0;

    if (!fetch_all(all, format, arguments)) {
        sink->size = ROW_MAX_PAYLOAD + 1;
        return;
    }
    while (evlog_conversion_next(&cursor, &plain, &conversion)) {
        struct places places = places_of(&conversion, &last);
        int64_t width = places.width ? all[places.width].integer : conversion.width;
        int64_t precision = places.precision ? all[places.precision].integer : conversion.precision;

        if (conversion.store == STORE_FORMATTED) {
            errno = error;
            put_formatted(sink, &conversion, conversion.width == CONVERSION_ABSENT ? 0 : (int)width,
                          (int)precision, &all[places.value]);
            errno = error;
        } else if (conversion.store != STORE_NOTHING) {
            put(sink, &width, places.width ? 8 : 0);
            put(sink, &precision, places.precision ? 8 : 0);
            if (conversion.store == STORE_STRING)
                put_text(sink, all[places.value].pointer, precision);
            else
                put(sink, &all[places.value], 8);
        }
    }
}

size_t evlog_arguments_put(uint8_t *to, size_t room, struct span format, uint32_t signature,
                           va_list arguments, int error)
{
    struct sink sink = {.room = room};
    va_list copy;

    sink.to = to;
    va_copy(copy, arguments);
    if (!signature)
        put_parsed(&sink, format, &copy, error);
    for (; signature > 1; signature >>= 2) {
        union argument argument;

        fetch(signature & 3, &copy, &argument);
        if ((signature & 3) == ARGUMENT_STRING)
            put_text(&sink, argument.pointer, CONVERSION_ABSENT);
        else
            put(&sink, &argument, 8);
    }
    va_end(copy);
    return sink.size;
}
