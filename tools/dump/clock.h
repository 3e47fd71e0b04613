/* Writes times and dates. Events come in order, so it keeps the text of the current second. */
#ifndef EVLOG_TOOLS_DUMP_CLOCK_H
#define EVLOG_TOOLS_DUMP_CLOCK_H

#include "common/number.h"

#include <evlog/reader.h>

#define NS_PER_SECOND 1000000000

/* For either put. */
#define CLOCK_ROOM 64

/* It writes times or dates, not both. */
struct clock_text {
    int width;       /* of the whole seconds of a time */
    uint64_t second; /* the start of the second that `text` is of, in ns */
    char text[32];   /* up to the decimal point */
    size_t size;
    char zone[8];
};

/* `last_ns` is the latest time that is expected. */
void clock_text_init(struct clock_text *clock, int64_t last_ns);

void clock_text_set_time(struct clock_text *clock, int64_t time_ns);

static inline char *put_clock(char *to, const struct clock_text *clock, uint64_t ns)
{
    uint32_t fraction = (uint32_t)(ns - clock->second);

    memcpy(to, clock->text, sizeof clock->text);
    to[clock->size] = (char)('0' + fraction / 100000000);
    return put_digits(to + clock->size + 1, fraction % 100000000, 8);
}

/* Seconds with nine decimals, aligned to the right. */
static inline char *put_time(char *to, struct clock_text *clock, int64_t time_ns)
{
    if ((uint64_t)time_ns - clock->second >= NS_PER_SECOND)
        clock_text_set_time(clock, time_ns);
    return put_clock(to, clock, (uint64_t)time_ns);
}

#define DATE_SIZE (sizeof "2023-11-14T22:13:20.000000000+01:00" - 1)

/* The event's date in the local time zone. Writes nothing if the date is not known. */
char *put_date(char *to, struct clock_text *clock, const struct evlog_event *event);

#endif
