#include "analysis/figures/number.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void write_integer(int128 integer, char *text)
{
    const int64_t eighteen_digits = 1000000000000000000;
    int64_t high = (int64_t)(integer / eighteen_digits), low = (int64_t)(integer % eighteen_digits);

    if (high)
        snprintf(text, EVLOG_NUMBER_TEXT, "%" PRId64 "%018" PRId64, high, low < 0 ? -low : low);
    else
        snprintf(text, EVLOG_NUMBER_TEXT, "%" PRId64, low);
}

/* Takes the fewest digits that read back as the same value, whatever the locale's decimal mark. */
static void write_double(double value, char *text)
{
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, EVLOG_NUMBER_TEXT, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }

    char *mark = text + strspn(text, "-0123456789");
    const char *fraction = mark + strcspn(mark, "0123456789e");

    if (fraction != mark) {
        *mark = '.';
        memmove(mark + 1, fraction, strlen(fraction) + 1);
    }
}

char *evlog_number_text(const struct evlog_number *number, char *text)
{
    if (number->is_integer)
        write_integer(number_integer(number), text);
    else if (isfinite(number->value))
        write_double(number->value, text);
    else
        snprintf(text, EVLOG_NUMBER_TEXT, "null");
    return text;
}
