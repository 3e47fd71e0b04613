#include "dump/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define MIN_SECONDS_WIDTH 3

void clock_text_init(struct clock_text *clock, int64_t last_ns)
{
    int width = snprintf(NULL, 0, "%lld", (long long)(last_ns / NS_PER_SECOND));

    *clock = (struct clock_text){
        .width = width > MIN_SECONDS_WIDTH ? width : MIN_SECONDS_WIDTH,
        .second = (uint64_t)INT64_MAX + 1,
    };
    tzset();
}

void clock_text_set_time(struct clock_text *clock, int64_t time_ns)
{
    unsigned long long seconds = (uint64_t)time_ns / NS_PER_SECOND;

    clock->second = seconds * NS_PER_SECOND;
    clock->size =
        (size_t)snprintf(clock->text, sizeof clock->text, "%*llu.", clock->width, seconds);
}

static void set_date(struct clock_text *clock, int64_t date_ns)
{
    time_t seconds = date_ns / NS_PER_SECOND;
    struct tm date;

    localtime_r(&seconds, &date);
    clock->second = (uint64_t)seconds * NS_PER_SECOND;
    clock->size = strftime(clock->text, sizeof clock->text, "%Y-%m-%dT%H:%M:%S.", &date);

    unsigned minutes = (unsigned)labs(date.tm_gmtoff) / 60;
    snprintf(clock->zone, sizeof clock->zone, "%c%02u:%02u", date.tm_gmtoff < 0 ? '-' : '+',
             minutes / 60 % 100, minutes % 60);
}

char *put_date(char *to, struct clock_text *clock, const struct evlog_event *event)
{
    int64_t offset_ns = event->thread->date_offset_ns;
    int64_t date_ns;

    if (offset_ns == EVLOG_UNKNOWN || __builtin_add_overflow(event->time_ns, offset_ns, &date_ns) ||
        date_ns < 0)
        return to;
    if ((uint64_t)date_ns - clock->second >= NS_PER_SECOND)
        set_date(clock, date_ns);
    return put_text(put_clock(to, clock, (uint64_t)date_ns), clock->zone);
}
