#include "tracefile/options.h"

#include "base/level.h"
#include "base/quantity.h"
#include "base/system.h"

#include <zstd.h>

/* The kernel looks at CPU timers at its tick, and no kernel ticks faster than this. */
#define MOST_SAMPLE_HZ 1000

void evlog_options_default(struct options *options)
{
    *options =
        (struct options){.cpu_time = true, .level = 1, .flush_ns = SECOND, .buffer = 2 << 20};
}

static bool choose(bool *choice, struct span value, const char *no, const char *yes)
{
    if (!evlog_is_word(value, no) && !evlog_is_word(value, yes))
        return false;
    *choice = evlog_is_word(value, yes);
    return true;
}

static bool set_on_full(struct options *options, struct span value)
{
    return choose(&options->drop, value, "wait", "drop");
}

static bool choose_on_or_off(bool *choice, struct span value)
{
    return choose(choice, value, "off", "on") || choose(choice, value, "no", "yes") ||
           choose(choice, value, "false", "true") || choose(choice, value, "0", "1");
}

static bool set_cpu_time(struct options *options, struct span value)
{
    return choose_on_or_off(&options->cpu_time, value);
}

static bool set_stacks(struct options *options, struct span value)
{
    return choose_on_or_off(&options->stacks, value);
}

static bool set_clock(struct options *options, struct span value)
{
    return choose(&options->monotonic, value, "auto", "monotonic");
}

static bool set_flush(struct options *options, struct span value)
{
    return evlog_parse_duration(value, &options->flush_ns) && options->flush_ns >= MILLISECOND;
}

static bool set_level(struct options *options, struct span value)
{
    size_t sign = value.size && value.data[0] == '-';
    int level = 0;

    for (size_t i = sign; i < value.size; i++) {
        if (value.data[i] < '0' || value.data[i] > '9' || level > 100)
            return false;
        level = level * 10 + (value.data[i] - '0');
    }
    options->has_level = true;
    options->level = sign ? -level : level;
    return value.size > sign && options->level >= -100 && options->level <= ZSTD_maxCLevel();
}

static bool set_sample(struct options *options, struct span value)
{
    struct cursor cursor = cursor_over(value);
    bool is_on;
    int rate = 0;

    if (choose(&is_on, value, "off", "on")) {
        options->sample_hz = is_on ? USUAL_SAMPLE_HZ : 0;
        return true;
    }
    while (cursor_left(&cursor) && *cursor.at >= '0' && *cursor.at <= '9' && rate <= MOST_SAMPLE_HZ)
        rate = rate * 10 + (*cursor.at++ - '0');

    struct span unit = evlog_trim(take_bytes(&cursor, cursor_left(&cursor)));
    options->sample_hz = evlog_is_word(unit, "khz") ? 1000 * rate : rate;
    return rate && options->sample_hz <= MOST_SAMPLE_HZ &&
           (evlog_is_word(unit, "hz") || evlog_is_word(unit, "khz"));
}

static bool set_buffer(struct options *options, struct span value)
{
    return evlog_parse_size(value, &options->buffer) && options->buffer >= 4096 &&
           options->buffer <= 1 << 30;
}

static bool set_max_size(struct options *options, struct span value)
{
    options->max_size = 0;
    return evlog_is_word(value, "none") ||
           (evlog_parse_size(value, &options->max_size) && options->max_size >= 64 << 10);
}

static bool set_buffer_dir(struct options *options, struct span value)
{
    if (!value.size || value.size >= sizeof options->buffer_dir)
        return false;
    *put_bytes((uint8_t *)options->buffer_dir, value.data, value.size) = 0;
    return true;
}

static bool set_log_level(struct options *options, struct span value)
{
    options->rules.log_level = (uint8_t)parse_level(value);
    return options->rules.log_level != 0;
}

static bool set_start(struct options *options, struct span value)
{
    options->rules.is_paused = evlog_is_word(value, "paused");
    return options->rules.is_paused || evlog_is_word(value, "running");
}

/* Without the quotes that a shell would have taken off, but a unit file or a Dockerfile may not. */
static struct span unquoted(struct span text)
{
    bool is_quoted = text.size >= 2 && (text.data[0] == '"' || text.data[0] == '\'') &&
                     text.data[text.size - 1] == text.data[0];

    return is_quoted ? (struct span){text.data + 1, text.size - 2} : text;
}

static bool add_enable(struct options *options, struct span value)
{
    return !evlog_rules_add(&options->rules, (struct rule){true, unquoted(value)});
}

static bool add_disable(struct options *options, struct span value)
{
    return !evlog_rules_add(&options->rules, (struct rule){false, unquoted(value)});
}

static bool add_trigger(struct options *options, struct span quoted)
{
    struct span value = unquoted(quoted);
    const uint8_t *sign = value.size ? memrchr(value.data, '>', value.size) : NULL;

    if (!sign || options->trigger_count == MAX_TRIGGERS)
        return false;

    struct snapshot_trigger *trigger = &options->triggers[options->trigger_count];
    size_t before = (size_t)(sign - value.data);
    struct span glob = unquoted(evlog_trim((struct span){value.data, before}));
    struct span time = evlog_trim((struct span){sign + 1, value.size - before - 1});
    if (!glob.size || glob.size > MAX_GLOB_SIZE ||
        !evlog_parse_duration(time, &trigger->longer_than_ns) || trigger->longer_than_ns < 0)
        return false;
    *put_bytes((uint8_t *)trigger->glob, glob.data, glob.size) = 0;
    options->trigger_count++;
    return true;
}

#define TAKES_GLOB "a glob of up to 255 bytes, like lru_*, and all of them 2,000 bytes"

static const struct {
    const char *key;
    bool (*set)(struct options *options, struct span value);
    const char *takes;
} keys[] = {
    {"on-full", set_on_full, "wait or drop"},
    {"flush", set_flush, "a time of 1ms or more with its unit, like 200ms"},
    {"level", set_level, "a zstd level from -100 to 22; for evlog_log, use log-level"},
    {"log-level", set_log_level, "debug, info, warn or error"},
    {"stacks", set_stacks, "on or off"},
    {"buffer", set_buffer, "a size from 4K to 1G, like 8M"},
    {"buffer-dir", set_buffer_dir, "the path of a folder"},
    {"cpu-time", set_cpu_time, "on or off"},
    {"sample", set_sample, "on, off, or a rate from 1hz to 1000hz"},
    {"clock", set_clock, "auto or monotonic"},
    {"max-size", set_max_size, "none, or a size of 64K or more, like 64M"},
    {"start", set_start, "running or paused"},
    {"enable", add_enable, TAKES_GLOB},
    {"disable", add_disable, TAKES_GLOB},
    {"snapshot-on", add_trigger, "a glob and a time, like request>100ms, up to 4 times"},
};

/* Takes the text up to `separator`, and the separator. */
static struct span take_until(struct cursor *cursor, char separator)
{
    size_t left = cursor_left(cursor);
    const uint8_t *found = left ? memchr(cursor->at, separator, left) : NULL;
    struct span text = take_bytes(cursor, found ? (size_t)(found - cursor->at) : left);

    take_bytes(cursor, found != NULL);
    return evlog_trim(text);
}

static int apply(struct options *options, struct span item, const char *origin,
                 struct failure *failure)
{
    struct cursor cursor = cursor_over(item);
    struct span key = take_until(&cursor, '='), value = take_until(&cursor, 0);

    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++) {
        if (!evlog_is_word(key, keys[i].key))
            continue;
        if (keys[i].set(options, value))
            return 0;
        return evlog_fail_with(failure, -EINVAL, "bad value '%.*s' for %s in %s: it takes %s",
                               value.size < 80 ? (int)value.size : 80, (const char *)value.data,
                               keys[i].key, origin, keys[i].takes);
    }
    return evlog_fail_with(failure, -EINVAL,
                           "unknown option '%.*s' in %s: write key=value with commas between, for "
                           "start, enable, disable, snapshot-on, "
                           "on-full, flush, level, log-level, buffer, buffer-dir, cpu-time, "
                           "sample, stacks, clock or max-size",
                           key.size < 80 ? (int)key.size : 80, (const char *)key.data, origin);
}

int evlog_options_parse(struct options *options, const char *text, const char *origin,
                        struct failure *failure)
{
    struct cursor cursor = cursor_over(span_of(text ? text : ""));
    int error = 0;

    while (!error && cursor_left(&cursor)) {
        struct span item = take_until(&cursor, ',');

        if (item.size)
            error = apply(options, item, origin, failure);
    }
    return error;
}
