#include "summary/settings.h"

#include "base/quantity.h"

#include <math.h>
#include <stdlib.h>

#define MAX_SLICES 10000
#define MAX_KEYS 8

const struct settings default_settings = {.fail_above = -1};

static bool parse_count(const char *text, size_t least, size_t most, size_t *count)
{
    char *end;
    long long number = strtoll(text, &end, 10);

    if (end == text || !is_word(end, "") || number < (long long)least || (size_t)number > most)
        return false;
    *count = (size_t)number;
    return true;
}

/* The place of `text` in a list that ends with NULL, or -1. */
static int find_word(const char *text, const char *const *words)
{
    for (int i = 0; words[i]; i++)
        if (is_word(text, words[i]))
            return i;
    return -1;
}

static const char *take_sort(void *settings, const char *value)
{
    static const char *const keys[] = {"cpu", "elapsed", "count", "max", "alloc", "name", NULL};
    int order = find_word(value, keys);

    if (order < 0)
        return "cpu, elapsed, count, max, alloc or name";
    ((struct settings *)settings)->order = (enum phase_order)order;
    ((struct settings *)settings)->flat = true;
    return NULL;
}

static const char *take_top(void *settings, const char *value)
{
    if (is_word(value, "all"))
        ((struct settings *)settings)->top = SIZE_MAX;
    else if (!parse_count(value, 1, SIZE_MAX, &((struct settings *)settings)->top))
        return "a number of rows from 1 up, or all";
    return NULL;
}

static const char *take_width(void *settings, const char *value)
{
    return parse_count(value, MIN_TEXT_WIDTH, MAX_TEXT_WIDTH, &((struct settings *)settings)->width)
               ? NULL
               : "a number of columns from 40 to 1000";
}

static const char *take_color(void *settings, const char *value)
{
    static const char *const choices[] = {"auto", "always", "never", NULL};
    int choice = find_word(value, choices);

    if (choice < 0)
        return "auto, always or never";
    ((struct settings *)settings)->colour = (enum colour_choice)choice;
    return NULL;
}

static const char *take_slices(void *settings, const char *value)
{
    size_t count;

    if (!parse_count(value, 1, MAX_SLICES, &count))
        return "a number from 1 to 10000";
    ((struct settings *)settings)->slices = (uint32_t)count;
    return NULL;
}

static const char *take_overhead(void *settings, const char *value)
{
    buffer_append(&((struct settings *)settings)->overhead, &value, sizeof value);
    return NULL;
}

/* Several keys may be given with commas, or by repeating the option. */
static const char *take_by(void *settings, const char *value)
{
    struct buffer *keys = &((struct settings *)settings)->by;

    for (const char *at = value; at; at = strchr(at, ','), at = at ? at + 1 : NULL) {
        struct span key = evlog_trim((struct span){(const uint8_t *)at, strcspn(at, ",")});
        char **copy = key.size ? BUFFER_PUSH(keys, char *) : NULL;

        if (BUFFER_COUNT(keys, char *) > MAX_KEYS)
            return "at most 8 keys";
        if (!key.size)
            return "fields, or thread, tid, pid, name or phase, with commas between them";
        if (!copy || !(*copy = strndup((const char *)key.data, key.size)))
            keys->failed = true;
        for (char **earlier = BUFFER_ITEMS(keys, char *); !keys->failed && earlier < copy;
             earlier++)
            if (strcmp(*earlier, *copy) == 0)
                return "each key only once";
    }
    return NULL;
}

static const char *take_value(void *settings, const char *value)
{
    if (((struct settings *)settings)->value || !*value)
        return "one field, such as bytes or duration";
    ((struct settings *)settings)->value = value;
    return NULL;
}

static const char *take_every(void *settings, const char *value)
{
    int64_t *ns = &((struct settings *)settings)->every_ns;

    return evlog_parse_duration(span_of(value), ns) && *ns > 0
               ? NULL
               : "a time with its unit, such as 1s or 100ms";
}

static const char *take_baseline(void *settings, const char *value)
{
    if (((struct settings *)settings)->baseline)
        return "only one baseline";
    ((struct settings *)settings)->baseline = value;
    return NULL;
}

/* The sign is required, since 0.1 could mean a tenth or a thousandth. */
static const char *take_fail_above(void *settings, const char *value)
{
    char *end;
    double percent = strtod(value, &end);

    if (end == value || !is_word(end, "%") || !isfinite(percent) || percent < 0)
        return "a percentage, such as 10%";
    ((struct settings *)settings)->fail_above = percent;
    return NULL;
}

void settings_free(struct settings *settings)
{
    for (size_t i = 0; i < BUFFER_COUNT(&settings->by, char *); i++)
        free(BUFFER_ITEMS(&settings->by, char *)[i]);
    evlog_buffer_free(&settings->by);
    evlog_buffer_free(&settings->overhead);
}

static const struct tool_format formats[] = {
    {"text", "findings, timelines and tables", {".txt"}},
    {"json", "the same numbers, in full, as one object", {".json"}},
    {"html", "one page with a zoomable timeline and the tables", {".html", ".htm"}},
    {0},
};

static const struct tool_option options[] = {
    {.name = "by",
     .argument = "KEYS",
     .help = "give a row for each value of these fields, or of\nthread, tid, pid, name or phase",
     .take = take_by},
    {.name = "value",
     .argument = "FIELD",
     .help = "sum and rank this instead of the duration",
     .take = take_value},
    {.name = "every",
     .argument = "TIME",
     .help = "give a row for each interval",
     .take = take_every},
    {.name = "histogram",
     .help = "draw the distribution of the values",
     .flag = offsetof(struct settings, histogram)},
    {.name = "flat",
     .help = "list phases by name instead of as a tree",
     .flag = offsetof(struct settings, flat)},
    {.name = "sort",
     .argument = "KEY",
     .help = "list them by cpu, elapsed, count, max, alloc or name",
     .take = take_sort},
    {.name = "by-thread",
     .help = "give each thread's own phases",
     .flag = offsetof(struct settings, by_thread)},
    {.name = "by-instance",
     .help = "tell locks of one name apart by address",
     .flag = offsetof(struct settings, by_instance)},
    {.name = "top", .argument = "N", .help = "show N rows of each table, or all", .take = take_top},
    {.name = "overhead",
     .argument = "GLOB",
     .help = "count these phases as overhead, and give the\nproductivity; may be repeated",
     .take = take_overhead},
    {.name = "baseline",
     .argument = "FILE",
     .help = "show what moved since this earlier trace",
     .take = take_baseline,
     .is_input = true},
    {.name = "fail-above",
     .argument = "N%",
     .help = "exit with 4 if a figure grew more than this",
     .take = take_fail_above},
    {.name = "width",
     .argument = "N",
     .help = "fit N columns instead of COLUMNS or the terminal",
     .take = take_width},
    {.name = "color", .argument = "WHEN", .help = "auto, always or never", .take = take_color},
    {.name = "slices",
     .argument = "N",
     .help = "cut timelines into N slices (default 100 in JSON)",
     .take = take_slices},
    {0},
};

const struct tool summary_tool = {
    .name = "evlog-summary",
    .usage = "[OPTION]... FILE...",
    .about = "Says where a trace's time and memory went: a timeline for each thread, and\n"
             "tables of phases, tasks, locks, calls, memory, messages and counters.\n",
    .examples = "  evlog-summary trace.evl\n"
                "  evlog-summary trace.evl --from 1.2s --to 1.3s --by-thread\n"
                "  evlog-summary trace.evl --name request --by op\n"
                "  evlog-summary trace.evl --name request --every 1s --histogram\n"
                "  evlog-summary trace.evl --sort max --top 5\n"
                "  evlog-summary trace.evl --overhead 'gc*'\n"
                "  evlog-summary new.evl --baseline old.evl --fail-above 10%\n"
                "  evlog-summary trace.evl --format html -o report.html\n"
                "  evlog-summary trace.evl --format json | jq '.phases[0]'\n",
    .statuses = "  4  a figure grew by more than --fail-above\n",
    .formats = formats,
    .options = options,
};
