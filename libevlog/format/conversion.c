#include "format/conversion.h"

#include <limits.h>

/* Added to the N of "wfN", to tell it from other lengths. */
#define FAST_LENGTH 256

static bool take_if(struct cursor *format, char wanted)
{
    bool found = cursor_left(format) && *format->at == (uint8_t)wanted;

    format->at += found;
    return found;
}

static int take_number(struct cursor *format)
{
    int number = CONVERSION_ABSENT;

    for (; cursor_left(format) && *format->at >= '0' && *format->at <= '9'; format->at++) {
        number = number < 0 ? 0 : number;
        number = number > (INT_MAX - 9) / 10 ? INT_MAX : number * 10 + (*format->at - '0');
    }
    return number;
}

/* The n of "n$", or 0. */
static unsigned take_position(struct cursor *format)
{
    struct cursor ahead = *format;
    int number = take_number(&ahead);

    if (number <= 0 || !take_if(&ahead, '$'))
        return 0;
    *format = ahead;
    return (unsigned)number;
}

static int take_amount(struct cursor *format, unsigned *argument)
{
    if (!take_if(format, '*'))
        return take_number(format);
    *argument = take_position(format);
    return CONVERSION_STAR;
}

static unsigned take_flags(struct cursor *format)
{
    static const char letters[] = CONVERSION_FLAGS;
    unsigned flags = 0;

    for (const char *found;
         cursor_left(format) && (found = memchr(letters, *format->at, sizeof letters - 1));
         format->at++)
        flags |= 1U << (found - letters);
    return flags;
}

/* The N of C23's "wN" and "wfN", as bits; or 0, having taken nothing, if neither is there. */
static unsigned take_exact_length(struct cursor *format)
{
    struct cursor ahead = *format;

    if (!take_if(&ahead, 'w'))
        return 0;

    bool is_fast = take_if(&ahead, 'f');
    int bits = take_number(&ahead);
    if (bits != 8 && bits != 16 && bits != 32 && bits != 64)
        return 0;
    if (!cursor_left(&ahead) || !*ahead.at || !strchr("diuoxXbBn", *ahead.at))
        return 0;
    *format = ahead;
    return is_fast && bits != 8 ? FAST_LENGTH + (unsigned)bits : (unsigned)bits;
}

/*
 * Returns a length modifier in bits. 128 stands for one that means long long with an integer
 * conversion, and long double with a floating-point one.
 */
static unsigned take_length(struct cursor *format)
{
    unsigned exact = take_exact_length(format);

    if (exact)
        return exact;
    if (take_if(format, 'h'))
        return take_if(format, 'h') ? 8 : 16;
    if (take_if(format, 'l'))
        return take_if(format, 'l') ? 128 : 64;
    if (take_if(format, 'L') || take_if(format, 'q'))
        return 128;
    if (take_if(format, 'j') || take_if(format, 'z') || take_if(format, 'Z') ||
        take_if(format, 't'))
        return 64;
    return 32;
}

static bool is_one_of(char letter, const char *letters)
{
    return letter && strchr(letters, letter);
}

static void classify(struct conversion *conversion)
{
    char letter = conversion->letter;
    bool local = conversion->flags & (FLAG_GROUPED | FLAG_LOCAL);

    if (is_one_of(letter, "aAeEfFgG")) {
        conversion->store = local || conversion->bits == 128 ? STORE_FORMATTED : STORE_DOUBLE;
        return;
    }
    if (conversion->bits == 128 || is_one_of(letter, "CS"))
        conversion->bits = 64;
    if (is_one_of(letter, "diuoxXbB")) {
        conversion->store = local                     ? STORE_FORMATTED
                            : is_one_of(letter, "di") ? STORE_SIGNED
                                                      : STORE_UNSIGNED;
    } else if (letter == 'm' || (is_one_of(letter, "cCsS") && conversion->bits == 64)) {
        conversion->store = STORE_FORMATTED;
    } else if (letter == 'c') {
        conversion->store = STORE_UNSIGNED;
    } else if (letter == 's') {
        conversion->store = STORE_STRING;
    } else if (letter == 'p') {
        conversion->store = STORE_POINTER;
    } else if (!is_one_of(letter, "%n")) {
        conversion->letter = 0;
    }
}

bool evlog_conversion_next(struct cursor *format, struct span *plain, struct conversion *conversion)
{
    size_t left = cursor_left(format);
    const uint8_t *percent = left ? memchr(format->at, '%', left) : NULL;

    *plain = take_bytes(format, percent ? (size_t)(percent - format->at) : left);
    if (!percent)
        return false;

    format->at++;
    *conversion = (struct conversion){.precision = CONVERSION_ABSENT};
    conversion->value_argument = take_position(format);
    conversion->flags = take_flags(format);
    conversion->width = take_amount(format, &conversion->width_argument);
    if (take_if(format, '.')) {
        conversion->precision = take_amount(format, &conversion->precision_argument);
        if (conversion->precision == CONVERSION_ABSENT)
            conversion->precision = 0;
    }
    conversion->bits = take_length(format);
    if (conversion->bits > FAST_LENGTH) {
        /* C libraries differ on the size of these types, so a row has all 64 bits. */
        conversion->fast_bits = conversion->bits - FAST_LENGTH;
        conversion->bits = 64;
    }
    if (cursor_left(format))
        conversion->letter = (char)*format->at++;
    conversion->text = (struct span){percent, (size_t)(format->at - percent)};
    classify(conversion);
    return true;
}
