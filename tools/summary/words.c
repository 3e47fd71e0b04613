#include "summary/words.h"

#include <stdio.h>

const char *phase_label(const struct evlog_name *name)
{
    return name ? name->text : "(no phase)";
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
