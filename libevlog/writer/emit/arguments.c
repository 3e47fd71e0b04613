#include "writer/emit/arguments.h"

#include "base/decimal_point.h"
#include "base/figures.h"
#include "base/probe.h"
#include "format/conversion.h"
#include "format/row.h"

#include <errno.h>
#include <stdio.h>
#include <wchar.h>

#ifdef __GLIBC__
#include <printf.h>
#endif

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

/* Whether it takes an int_fast16_t or an int_fast32_t, and this C library makes that an int. */
static bool is_narrow_fast(const struct conversion *conversion)
{
    size_t size = conversion->fast_bits == 16 ? sizeof(int_fast16_t) : sizeof(int_fast32_t);

    return conversion->fast_bits && conversion->fast_bits < 64 && size < sizeof(int64_t) &&
           conversion->letter != 'n';
}

static enum argument_type type_of(const struct conversion *conversion)
{
    if (is_narrow_fast(conversion))
        return ARGUMENT_INT;
    if (strchr("aAeEfFgG", conversion->letter))
        return conversion->bits == 128 ? ARGUMENT_LONG_DOUBLE : ARGUMENT_DOUBLE;
    if (strchr("sS", conversion->letter))
        return ARGUMENT_STRING;
    if (strchr("cC", conversion->letter))
        return ARGUMENT_INT;
    return conversion->bits == 64 || strchr("pn", conversion->letter) ? ARGUMENT_LONG
                                                                      : ARGUMENT_INT;
}

static bool fits_a_signature(const struct conversion *conversion)
{
    if (conversion->store == STORE_NOTHING)
        return conversion->letter == '%' && conversion->text.size == 2;
    if (conversion->letter == 'm')
        return conversion->text.size == 2;
    return conversion->store != STORE_FORMATTED && !is_narrow_fast(conversion) &&
           !conversion->value_argument && !conversion->width_argument &&
           !conversion->precision_argument &&
           !(conversion->store == STORE_STRING && conversion->precision >= 1 << PRECISION_BITS);
}

struct signature {
    uint64_t bits;
    unsigned length; /* which may be more than fits */
};

static void append(struct signature *signature, uint64_t value, unsigned length)
{
    if (signature->length < 64)
        signature->bits |= value << signature->length;
    signature->length += length;
}

static void append_conversion(struct signature *signature, const struct conversion *conversion)
{
    enum argument_type type = conversion->letter == 'm' ? ARGUMENT_ERROR : type_of(conversion);

    if (conversion->width == CONVERSION_STAR)
        append(signature, ARGUMENT_INT, SIGNATURE_BITS);
    if (type == ARGUMENT_STRING && conversion->precision == CONVERSION_STAR)
        type = ARGUMENT_BOUNDED_STRING;
    else if (type == ARGUMENT_STRING && conversion->precision >= 0)
        type = ARGUMENT_CUT_STRING;
    else if (conversion->precision == CONVERSION_STAR)
        append(signature, ARGUMENT_INT, SIGNATURE_BITS);
    append(signature, type, SIGNATURE_BITS);
    if (type == ARGUMENT_CUT_STRING)
        append(signature, (uint64_t)conversion->precision, PRECISION_BITS);
}

uint64_t evlog_arguments_signature(struct span format)
{
    struct cursor cursor = cursor_over(format);
    struct signature signature = {0};
    struct conversion conversion;
    struct span plain;

    while (evlog_conversion_next(&cursor, &plain, &conversion)) {
        if (!fits_a_signature(&conversion))
            return 0;
        if (conversion.letter != '%')
            append_conversion(&signature, &conversion);
    }
    append(&signature, 1, 1);
    return signature.length <= 64 ? signature.bits : 0;
}

static void put(struct sink *sink, const void *data, size_t size)
{
    if (sink->size + size <= sink->room)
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

/* Whether a string of characters of this size ends, or reaches `most`, in memory that is there. */
static bool is_string(const void *text, size_t unit, int64_t most)
{
    const uint8_t *at = text;

    if ((uintptr_t)at % unit)
        return false;
    for (int64_t count = 0; count != most && count < ROW_MAX_PAYLOAD; count++, at += unit) {
        if ((!count || (uintptr_t)at % PROBE_PAGE == 0) && !is_readable((uintptr_t)at))
            return false;
        if (unit == 1 ? !*at : !load32(at))
            break;
    }
    return true;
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

size_t evlog_arguments_put_custom(uint8_t *to, size_t room, const char *format, va_list arguments,
                                  int error)
{
    char *text = (char *)to + sizeof(uint32_t) - 1;
    va_list copy;

    va_copy(copy, arguments);
    errno = error;

    /* As in put_formatted(), the text is made one byte early. */
    uint32_t size = (uint32_t)larger(vsnprintf(text, room - sizeof size + 1, format, copy), 0);
    if (sizeof size + size <= room)
        memmove(text + 1, text, size);
    memcpy(to, &size, sizeof size);
    errno = error;
    va_end(copy);
    return sizeof size + size;
}

#pragma GCC diagnostic pop

/*
 * A reader shows the other numbers of a text with a point, whatever the writer's locale. So this
 * one is formatted in the C locale if the thread's has another mark.
 */
static int format_with_point(char *to, size_t room, const struct conversion *conversion, int width,
                             int precision, const union argument *value)
{
    enum argument_type type = type_of(conversion);
    bool is_real = type == ARGUMENT_DOUBLE || type == ARGUMENT_LONG_DOUBLE;
    locale_t before = is_real ? use_decimal_point() : NULL;
    int length = format_now(to, room, conversion, width, precision, value);

    restore_locale(before);
    return length;
}

/* snprintf() needs a byte for its NUL, so the text is made one byte early and then moved. */
static void put_formatted(struct sink *sink, const struct conversion *conversion, int width,
                          int precision, const union argument *value)
{
    bool fits = sink->size + sizeof(uint32_t) <= sink->room;
    char *text = fits ? (char *)sink->to + sink->size + sizeof(uint32_t) - 1 : NULL;
    size_t room = fits ? sink->room - sink->size - sizeof(uint32_t) + 1 : 0;

    if (width > ROW_MAX_PAYLOAD || width < -ROW_MAX_PAYLOAD) {
        sink->size += ROW_MAX_PAYLOAD + 1;
        return;
    }

    int length =
        format_with_point(text, room, conversion, width,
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
    bool follows_unknown = false;

    if (!fetch_all(all, format, arguments)) {
        sink->size = ROW_MAX_PAYLOAD + 1;
        return;
    }
    while (evlog_conversion_next(&cursor, &plain, &conversion)) {
        struct places places = places_of(&conversion, &last);
        int64_t width = places.width ? all[places.width].integer : conversion.width;
        int64_t precision = places.precision ? all[places.precision].integer : conversion.precision;

        /*
         * As in printf(), an unknown conversion takes no value. The program may have passed one all
         * the same, so what then comes for a string need not be an address.
         */
        follows_unknown |= !conversion.letter;
        if (follows_unknown && places.value && type_of(&conversion) == ARGUMENT_STRING &&
            !is_string(all[places.value].pointer,
                       conversion.store == STORE_STRING ? 1 : sizeof(wchar_t), precision))
            all[places.value].pointer = NULL;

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
            else if (conversion.store == STORE_UNSIGNED && is_narrow_fast(&conversion))
                put(sink, &(uint64_t){(uint32_t)all[places.value].integer}, 8);
            else
                put(sink, &all[places.value], 8);
        }
    }
}

size_t evlog_arguments_put(uint8_t *to, size_t room, struct span format, va_list arguments,
                           int error)
{
    struct sink sink = {.room = room};
    va_list copy;

    sink.to = to;
    va_copy(copy, arguments);
    put_parsed(&sink, format, &copy, error);
    va_end(copy);
    return sink.size;
}

bool evlog_arguments_are_custom(const char *format)
{
#ifdef __GLIBC__
    struct cursor cursor = cursor_over(span_of(format));
    struct conversion conversion;
    struct span plain;
    bool is_custom = false;

    while (evlog_conversion_next(&cursor, &plain, &conversion)) {
        char alone[32] = "";

        if (conversion.letter == 'n')
            return false;
        if (conversion.letter || conversion.text.size + 2 > sizeof alone)
            continue;

        /* The byte after it comes too, since what looks like a letter may be a new length. */
        size_t size = conversion.text.size + (cursor_left(&cursor) && *cursor.at != '%');
        size_t stars = (size_t)(conversion.width == CONVERSION_STAR) +
                       (conversion.precision == CONVERSION_STAR);
        memcpy(alone, conversion.text.data, size);
        is_custom |= !memchr(alone, '$', size) && parse_printf_format(alone, 0, NULL) > stars;
    }
    return is_custom;
#else
    (void)format;
    return false;
#endif
}
