/* What the slowest 1% of each phase have in common. The text has the first as a finding. */
#include "summary/sections.h"

void append_cause(struct buffer *text, const struct evlog_outlier *outlier)
{
    const char *subject = outlier->subject, *value = outlier->value;

    switch (outlier->cause) {
    case EVLOG_OUTLIER_VALUE:
        evlog_buffer_printf(text, "have %.80s=%.80s", subject, value);
        break;
    case EVLOG_OUTLIER_ABOVE:
        evlog_buffer_printf(text, "have %.80s>=%s", subject, value);
        break;
    case EVLOG_OUTLIER_BELOW:
        evlog_buffer_printf(text, "have %.80s<=%s", subject, outlier->highest_value);
        break;
    case EVLOG_OUTLIER_BETWEEN:
        evlog_buffer_printf(text, "have %.80s from %s to %s", subject, value,
                            outlier->highest_value);
        break;
    case EVLOG_OUTLIER_THREAD:
        evlog_buffer_printf(text, "run on the thread %.80s (%s)", subject, value);
        break;
    case EVLOG_OUTLIER_PHASE:
        evlog_buffer_printf(text, "are mostly in the phase %.80s", subject);
        break;
    case EVLOG_OUTLIER_LOCK:
        evlog_buffer_printf(text, "mostly wait for the lock %.80s", subject);
        break;
    case EVLOG_OUTLIER_CALL:
        evlog_buffer_printf(text, "are mostly in the call %.80s", subject);
        break;
    case EVLOG_OUTLIER_OFF_CPU:
        append_text(text, "are mostly off the CPU");
    }
}

static const char *unless_empty(const char *text)
{
    return *text ? text : NULL;
}

void outliers_section(struct document *document, const struct report *report)
{
    static const char *const causes[] = {
        [EVLOG_OUTLIER_VALUE] = "value",     [EVLOG_OUTLIER_ABOVE] = "above",
        [EVLOG_OUTLIER_BELOW] = "below",     [EVLOG_OUTLIER_BETWEEN] = "between",
        [EVLOG_OUTLIER_THREAD] = "thread",   [EVLOG_OUTLIER_PHASE] = "phase",
        [EVLOG_OUTLIER_LOCK] = "lock",       [EVLOG_OUTLIER_CALL] = "call",
        [EVLOG_OUTLIER_OFF_CPU] = "off-cpu",
    };
    const struct evlog_summary *summary = report->summary;
    size_t count = summary->outliers.count;
    const struct table table = {
        .key = "outliers",
        .tab = "Slowest",
        .skips_text =
            !count || summary->outliers.at[0]->name == summary->outliers.at[count - 1]->name,
    };
    size_t shown = table_begin(document, &table, count);

    for (size_t i = 0; i < shown; i++) {
        const struct evlog_outlier *outlier = summary->outliers.at[i];
        struct buffer words = {0};

        append_cause(&words, outlier);
        table_row(document);
        link_to_name(document, LINK_PHASE, outlier->name);
        cell_name(document, COLUMN("name", "SLOWEST 1% OF", "The slowest 1% of"),
                  outlier->name->text);
        cell_duration(document, COLUMN("slow_ns", "TAKE", "Take", .spare = 1), outlier->slow_ns);
        cell_text(document, JSON_ONLY("cause"), causes[outlier->cause]);
        cell_text(document, JSON_ONLY("subject"), unless_empty(outlier->subject));
        cell_text(document, JSON_ONLY("value"), unless_empty(outlier->value));
        cell_text(document, JSON_ONLY("highest_value"), unless_empty(outlier->highest_value));
        cell_buffer(document, COLUMN(NULL, "AND", "And"), &words);
        cell_share(document, COLUMN("slow_share", "%SLOW", "Of them"), outlier->slow_share);
        cell_share(document, COLUMN("rest_share", "%REST", "Of the rest"), outlier->rest_share);
    }
    table_end(document);
}
