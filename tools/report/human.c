#include "report/human.h"

#include "base/errno_names.h"

#include <evlog/reader.h>
#include <math.h>
#include <stdio.h>

double share_of(int64_t part, int64_t whole)
{
    return part == EVLOG_UNKNOWN || whole <= 0 ? NAN : (double)part / (double)whole;
}

struct human human_text(const char *text)
{
    struct human human;

    *put_text(human.text, text) = '\0';
    return human;
}

struct human human_share(double share)
{
    struct human human;

    if (isnan(share))
        return human_text("-");
    if (share > 0 && share < 0.0005)
        return human_text("<0.1%");
    if (share < 1)
        share = fmin(share, 0.999);
    snprintf(human.text, sizeof human.text, "%.*f%%", share > 0 && share < 1, 100 * share);
    return human;
}

struct human human_integer(int64_t value)
{
    struct human human;

    *put_text(put_text(human.text, value < 0 ? "-" : ""),
              human_count(value < 0 ? 0 - (uint64_t)value : (uint64_t)value).text) = '\0';
    return human;
}

struct human human_real(double value)
{
    struct human human;

    if (fabs(value) < 0x1p63 && (fabs(value) >= 1e6 || value == trunc(value)))
        return human_integer((int64_t)round(value));
    snprintf(human.text, sizeof human.text, "%.6g", value);
    return human;
}

struct human human_bytes(int64_t bytes)
{
    return bytes < 0 ? human_text("-") : human_size((uint64_t)bytes);
}

struct human human_time(int64_t ns)
{
    struct human human;

    if (ns == 0)
        return human_text("0");
    if (ns < 1000)
        snprintf(human.text, sizeof human.text, "%d.0ns", (int)ns);
    else if (ns < 1000000)
        snprintf(human.text, sizeof human.text, "%.3fus", (double)ns / 1e3);
    else if (ns < 1000000000)
        snprintf(human.text, sizeof human.text, "%.3fms", (double)ns / 1e6);
    else
        snprintf(human.text, sizeof human.text, "%.6fs", (double)ns / 1e9);

    char *unit = human.text + strspn(human.text, "0123456789."), *end = unit;

    while (end[-1] == '0')
        end--;
    memmove(end - (end[-1] == '.'), unit, strlen(unit) + 1);
    return human;
}

struct human human_errno(int number)
{
    const char *name = evlog_errno_name(number);

    return name ? human_text(name) : human_count((uint64_t)number);
}

const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
