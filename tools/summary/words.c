#include "summary/words.h"

#include <math.h>
#include <stdio.h>

const char *phase_label(const struct evlog_name *name)
{
    return name ? name->text : "(no phase)";
}

double share_of(int64_t part, int64_t whole)
{
    return part == EVLOG_UNKNOWN || whole <= 0 ? NAN : (double)part / (double)whole;
}

static struct human human_text(const char *text)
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
    const char *name = strerrorname_np(number);

    return name ? human_text(name) : human_count((uint64_t)number);
}

const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

void append_change_subject(struct buffer *buffer, const struct evlog_change *change)
{
    evlog_buffer_printf(buffer, "%s%s%s", change->subject, *change->name ? " " : "", change->name);
}

const char *change_figure(const struct evlog_change *change)
{
    static const char *const words[][2] = {
        {"elapsed_ns", "elapsed"},
        {"total_ns", "elapsed"},
        {"cpu_ns", "CPU"},
        {"self_cpu_ns", "self CPU"},
        {"wait_ns", "waited"},
        {"p50_ns", "median"},
        {"p99_ns", "p99"},
        {"allocated_bytes", "allocated"},
        {"self_alloc_bytes", "allocated"},
        {"peak_live_bytes", "peak live"},
        {"peak_rss_bytes", "peak RSS"},
    };

    for (size_t i = 0; i < sizeof words / sizeof *words; i++)
        if (strcmp(change->figure, words[i][0]) == 0)
            return words[i][1];
    return change->figure;
}

struct human change_value(const struct evlog_change *change, int64_t value)
{
    return change->in_bytes ? human_bytes(value) : human_duration(value);
}

struct human change_growth(const struct evlog_change *change)
{
    struct human human;

    if (change->before <= 0 || change->after == EVLOG_UNKNOWN)
        return human_text(change->before <= 0 && change->after > 0 ? "new" : "gone");
    snprintf(human.text, sizeof human.text, "%+.1f%%",
             100 * (share_of(change->after, change->before) - 1));
    return human;
}
