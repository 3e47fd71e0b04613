#include "reader/filter/dates.h"

#include "base/quantity.h"

#include <time.h>

#define NS_PER_SECOND 1000000000

static bool take_one_of(struct cursor *cursor, const char *bytes)
{
    bool found = cursor_left(cursor) && *cursor->at && strchr(bytes, *cursor->at);

    cursor->at += found;
    return found;
}

static int take_digits(struct cursor *cursor, int count, int least, int most)
{
    int value = 0;

    while (count--)
        value = take_one_of(cursor, "0123456789") ? value * 10 + cursor->at[-1] - '0'
                                                  : (int)cursor_fail(cursor);
    return value >= least && value <= most ? value : (int)cursor_fail(cursor);
}

/* Returns the nanoseconds within the second. */
static int64_t take_time_of_day(struct cursor *cursor, struct tm *date)
{
    int64_t ns = 0;

    date->tm_hour = take_digits(cursor, 2, 0, 23);
    date->tm_min =
        take_one_of(cursor, ":") ? take_digits(cursor, 2, 0, 59) : (int)cursor_fail(cursor);
    if (take_one_of(cursor, ":"))
        date->tm_sec = take_digits(cursor, 2, 0, 60);
    if (take_one_of(cursor, ".,"))
        for (int64_t scale = NS_PER_SECOND / 10; take_one_of(cursor, "0123456789"); scale /= 10)
            ns += (cursor->at[-1] - '0') * scale;
    return ns;
}

/* Returns the seconds since 1970 of a date in the zone that the rest of the text names. */
static int64_t take_zone(struct cursor *cursor, struct tm *date)
{
    struct span zone = evlog_trim(take_bytes(cursor, cursor_left(cursor)));
    struct cursor rest = cursor_over(zone);

    if (!zone.size)
        return mktime(date);
    if (evlog_is_word(zone, "z") || evlog_is_word(zone, "utc") || evlog_is_word(zone, "gmt"))
        return timegm(date);

    int minutes = take_one_of(&rest, "+-") ? 60 * take_digits(&rest, 2, 0, 23) : 0;
    if (take_one_of(&rest, ":") || cursor_left(&rest))
        minutes += take_digits(&rest, 2, 0, 59);
    if (rest.failed || cursor_left(&rest) || !strchr("+-", *zone.data))
        cursor_fail(cursor);
    return timegm(date) - (*zone.data == '-' ? -60 : 60) * minutes;
}

bool evlog_parse_date(struct span text, int64_t *date_ns)
{
    struct cursor cursor = cursor_over(evlog_trim(text));
    struct tm date = {.tm_year = take_digits(&cursor, 4, 1970, 2200) - 1900, .tm_isdst = -1};
    int64_t ns = 0;

    if (!take_one_of(&cursor, "-/"))
        return false;
    date.tm_mon = take_digits(&cursor, 2, 1, 12) - 1;
    date.tm_mday =
        take_one_of(&cursor, "-/") ? take_digits(&cursor, 2, 1, 31) : (int)cursor_fail(&cursor);
    if (take_one_of(&cursor, "Tt _"))
        ns = take_time_of_day(&cursor, &date);

    /* A day that the month lacks would become one of the next month. */
    int month = date.tm_mon;
    int64_t seconds = take_zone(&cursor, &date);
    if (cursor.failed || date.tm_mon != month)
        return false;
    *date_ns = seconds * NS_PER_SECOND + ns;
    return true;
}
