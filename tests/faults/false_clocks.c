/* Clocks that run with the real ones, and that steps can move together or apart. */
#include "subject.h"

#include "base/counter.h"

#include <inttypes.h>
#include <time.h>

#define SECOND 1000000000
#define TICKS_PER_NS 3
#define MAX_CHANGES 4096

int __real_clock_gettime(clockid_t clock, struct timespec *time);
int __wrap_clock_gettime(clockid_t clock, struct timespec *time);
bool __wrap_evlog_system_has_counter(void);

/* How far each is ahead, in ns. They change in one step, as the library's threads read them. */
static struct shift {
    int64_t monotonic;
    int64_t counter;
    int64_t date;
} shifts[MAX_CHANGES];
static const struct shift *_Atomic shift = shifts;

static int64_t real_ns(clockid_t clock)
{
    struct timespec now;

    __real_clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

uint64_t counter_read(void)
{
    int64_t ahead = shift->counter;

    return (uint64_t)(real_ns(CLOCK_MONOTONIC) + ahead) * TICKS_PER_NS;
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *time)
{
    if (clock != CLOCK_MONOTONIC && clock != CLOCK_REALTIME)
        return __real_clock_gettime(clock, time);

    int64_t ahead = clock == CLOCK_MONOTONIC ? shift->monotonic : shift->date;
    int64_t ns = real_ns(clock) + ahead;
    *time = (struct timespec){ns / SECOND, ns % SECOND};
    return 0;
}

bool __wrap_evlog_system_has_counter(void)
{
    return !getenv("NO_COUNTER");
}

/* Moves the MONOTONIC clock, the COUNTER and the DATE, each by so many ns. */
STEP(shift)
{
    struct shift *next = shifts + (shift - shifts) + 1;

    REQUIRE(next < shifts + MAX_CHANGES);
    *next = (struct shift){shift->monotonic + number(words[0]), shift->counter + number(words[1]),
                           shift->date + number(words[2])};
    shift = next;
}

/* Emits an event, and answers with the monotonic clock before and after. */
STEP(stamp)
{
    int64_t before = real_ns(CLOCK_MONOTONIC) + shift->monotonic;

    evlog_counter("stamp", 0);
    answer("[%" PRId64 ", %" PRId64 "]", before, real_ns(CLOCK_MONOTONIC) + shift->monotonic);
}
