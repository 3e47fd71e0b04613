#include "ctl/show.h"

#include "base/level.h"
#include "base/system.h"
#include "common/json.h"

#include <evlog/reader.h>

#include <inttypes.h>
#include <stdlib.h>

/* Rates are measured over this long. */
#define RATE_NS (250 * MILLISECOND)

struct rates {
    double events;
    double bytes;
};

static struct rates rates_between(const struct control_totals *from,
                                  const struct control_totals *to, int64_t ns)
{
    double seconds = ns > 0 ? (double)ns / 1e9 : 1;

    return (struct rates){(double)(to->events - from->events) / seconds,
                          (double)(to->bytes - from->bytes) / seconds};
}

static struct cursor groups_of(const struct control_reply *reply)
{
    return cursor_over((struct span){(const uint8_t *)reply->groups, sizeof reply->groups});
}

static const char *level_of(const struct rules *rules)
{
    return level_name(rules->log_level) ? level_name(rules->log_level) : level_name(1);
}

static void put_rules_json(struct json *json, const char *key, const char *name_key,
                           struct cursor list)
{
    json_begin_array(json, key);
    for (struct rule rule; evlog_rules_next(&list, &rule);) {
        json_begin_object(json, NULL);
        json_text(json, name_key, rule.glob.data, rule.glob.size);
        json_bool(json, "on", rule.is_on);
        json_end_object(json);
    }
    json_end_array(json);
}

static void put_status_json(struct buffer *text, const struct target *target, struct rates now)
{
    const struct control_reply *reply = &target->reply;
    struct json json = {.buffer = text, .lines = 1};

    json_begin_object(&json, NULL);
    json_string(&json, "trace", target->trace);
    json_unsigned(&json, "pid", reply->pid);
    json_unsigned(&json, "processes", reply->totals.processes);
    json_string(&json, "state", reply->rules.is_paused ? "paused" : "running");
    json_integer(&json, "elapsed_ns", reply->now_ns - reply->start_ns);
    json_unsigned(&json, "events", reply->totals.events);
    json_double(&json, "events_per_s", now.events);
    json_unsigned(&json, "bytes", reply->totals.bytes);
    json_double(&json, "bytes_per_s", now.bytes);
    json_unsigned(&json, "lost", reply->totals.lost);
    json_string(&json, "write_error", reply->write_error ? strerror(-reply->write_error) : NULL);
    json_string(&json, "log_level", level_of(&reply->rules));
    put_rules_json(&json, "rules", "glob", cursor_over(rules_list(&reply->rules)));
    put_rules_json(&json, "groups", "name", groups_of(reply));
    json_unsigned(&json, "snapshots", reply->snapshots);
    json_string(&json, "snapshot_error",
                reply->snapshot_error ? strerror(-reply->snapshot_error) : NULL);
    json_end_object(&json);
    json_end_line(&json);
}

static void put_rules(struct buffer *text, const struct control_reply *reply)
{
    struct cursor list = cursor_over(rules_list(&reply->rules)), groups = groups_of(reply);
    const char *label = "rules";
    struct rule rule;

    for (; evlog_rules_next(&list, &rule); label = "") {
        evlog_buffer_printf(text, "%-11s%s ", label, rule.is_on ? "enable" : "disable");
        append_escaped(text, ESCAPE_TERMINAL, rule.glob.data, rule.glob.size);
        append_char(text, '\n');
    }
    if (*label)
        append_text(text, "rules      none\n");
    for (label = "groups     "; evlog_rules_next(&groups, &rule); label = ", ") {
        append_text(text, label);
        append_escaped(text, ESCAPE_TERMINAL, rule.glob.data, rule.glob.size);
        append_text(text, rule.is_on ? " on" : " off");
    }
    if (*label == ',')
        append_char(text, '\n');
}

static void put_status(struct buffer *text, const struct target *target, struct rates now)
{
    const struct control_reply *reply = &target->reply;
    const struct control_totals *totals = &reply->totals;
    int64_t elapsed_ns = reply->now_ns - reply->start_ns;
    struct rates overall = rates_between(&(struct control_totals){0}, totals, elapsed_ns);

    append_text(text, "trace      ");
    append_escaped(text, ESCAPE_TERMINAL, target->trace, strlen(target->trace));
    evlog_buffer_printf(text, "\nwriter     process %" PRIu32 ", for %s", reply->pid,
                        human_duration(elapsed_ns).text);
    if (target->is_recording)
        evlog_buffer_printf(text, ", recording %" PRIu64 " process%s", totals->processes,
                            totals->processes == 1 ? "" : "es");
    evlog_buffer_printf(text, "\nstate      %s\n", reply->rules.is_paused ? "paused" : "running");
    evlog_buffer_printf(text, "events     %s, at %s/s now and %s/s on average\n",
                        human_count(totals->events).text, human_count((uint64_t)now.events).text,
                        human_count((uint64_t)overall.events).text);
    evlog_buffer_printf(text, "bytes      %s, at %s/s now and %s/s on average\n",
                        human_size(totals->bytes).text, human_size((uint64_t)now.bytes).text,
                        human_size((uint64_t)overall.bytes).text);
    evlog_buffer_printf(text, "lost       %s%s%s\n", human_count(totals->lost).text,
                        reply->write_error ? "; a write failed: " : "",
                        reply->write_error ? strerror(-reply->write_error) : "");
    if (reply->snapshots || reply->snapshot_error)
        evlog_buffer_printf(text, "snapshots  %" PRIu64 "%s%s\n", reply->snapshots,
                            reply->snapshot_error ? "; the latest failed: " : "",
                            reply->snapshot_error ? strerror(-reply->snapshot_error) : "");
    evlog_buffer_printf(text, "log-level  %s\n", level_of(&reply->rules));
    put_rules(text, reply);
}

enum status show_status(struct target *target, struct buffer *text, bool as_json)
{
    if (target_ask(target, CONTROL_STATUS, 0, NULL))
        return STATUS_FAILED;

    struct control_totals before = target->reply.totals;
    int64_t before_ns = target->reply.now_ns;

    nanosleep(&(struct timespec){.tv_nsec = RATE_NS}, NULL);
    if (target_ask(target, CONTROL_STATUS, 0, NULL))
        return STATUS_FAILED;
    (as_json ? put_status_json : put_status)(
        text, target,
        rates_between(&before, &target->reply.totals, target->reply.now_ns - before_ns));
    return STATUS_DONE;
}

struct listed_name {
    char *text;
    uint64_t events;
    unsigned level;
};

static struct listed_name *name_at(const struct buffer *names, size_t index)
{
    return index < BUFFER_COUNT(names, struct listed_name)
               ? BUFFER_ITEMS(names, struct listed_name) + index
               : NULL;
}

static void add_name(struct buffer *names, const char *text, uint64_t events, unsigned level)
{
    struct listed_name *name = evlog_buffer_extend(names, sizeof *name);

    if (name)
        *name = (struct listed_name){strdup(text), events, level};
    if (name && !name->text) {
        names->size -= sizeof *name;
        names->failed = true;
    }
}

/* The program also knows the names that have been off from their start. */
static enum status ask_for_names(struct target *target, struct buffer *names)
{
    const struct control_reply *reply = &target->reply;

    for (uint64_t place = 0; !target_ask(target, CONTROL_NAMES, place, NULL);) {
        /* A recorded lock is known there only by its place, and in the trace by its real name. */
        for (const char *text = reply->text; text < reply->text + sizeof reply->text && *text;
             text += strlen(text) + 1)
            if (!target->is_recording || *text != '@')
                add_name(names, text, 0, 0);
        if (!(place = reply->next_names))
            return STATUS_DONE;
    }
    return STATUS_FAILED;
}

struct tally {
    const struct evlog_name *name;
    uint64_t events;
};

static void count_event(struct buffer *tallies, const struct evlog_event *event)
{
    if (event->kind >= EVLOG_LOST || event->flags & EVLOG_IMPLIED || !event->name->length)
        return;
    while (BUFFER_COUNT(tallies, struct tally) <= event->name->index && !tallies->failed)
        buffer_append(tallies, &(struct tally){0}, sizeof(struct tally));
    if (tallies->failed)
        return;

    struct tally *tally = BUFFER_ITEMS(tallies, struct tally) + event->name->index;
    tally->name = event->name;
    tally->events++;
}

static enum status count_names(const char *path, struct buffer *names)
{
    struct evlog_reader *reader = evlog_reader_new();
    const struct evlog_event *events;
    struct buffer tallies = {0};

    if (!reader)
        return report_no_memory();
    evlog_reader_add_path(reader, path);

    int count = evlog_reader_start(reader, EVLOG_READ_LOOSE_ORDER);
    while (count >= 0 && (count = evlog_reader_next(reader, &events)) > 0)
        for (int i = 0; i < count; i++)
            count_event(&tallies, &events[i]);
    for (size_t i = 0; i < BUFFER_COUNT(&tallies, struct tally); i++) {
        const struct tally *tally = BUFFER_ITEMS(&tallies, struct tally) + i;

        if (tally->name)
            add_name(names, tally->name->text, tally->events, tally->name->level);
    }
    names->failed |= tallies.failed;

    enum status status = count < 0 ? report_failure("%s", evlog_reader_error(reader)) : STATUS_DONE;
    evlog_buffer_free(&tallies);
    evlog_reader_free(reader);
    return status;
}

static int most_first(const struct listed_name *a, const struct listed_name *b)
{
    return (a->events < b->events) - (a->events > b->events);
}

static int by_text(const void *first, const void *second)
{
    const struct listed_name *a = first, *b = second;
    int order = strcmp(a->text, b->text);

    return order ? order : most_first(a, b);
}

static int by_events(const void *first, const void *second)
{
    int order = most_first(first, second);

    return order ? order : by_text(first, second);
}

static void sort_names(struct buffer *names)
{
    struct listed_name *all = BUFFER_ITEMS(names, struct listed_name);
    size_t count = BUFFER_COUNT(names, struct listed_name), kept = 1;

    if (!count)
        return;
    qsort(all, count, sizeof *all, by_text);
    for (size_t i = 1; i < count; i++) {
        if (strcmp(all[i].text, all[kept - 1].text) != 0)
            all[kept++] = all[i];
        else
            free(all[i].text);
    }
    names->size = kept * sizeof *all;
    qsort(all, kept, sizeof *all, by_events);
}

static bool is_on(const struct rules *rules, const struct listed_name *name)
{
    return evlog_rules_allow(rules, span_of(name->text)) &&
           (!name->level || name->level >= rules->log_level);
}

static void put_names_json(struct buffer *text, const struct control_reply *reply,
                           const struct buffer *names)
{
    struct json json = {.buffer = text, .lines = 2};

    json_begin_object(&json, NULL);
    json_begin_array(&json, "names");
    for (size_t i = 0; name_at(names, i); i++) {
        const struct listed_name *name = name_at(names, i);

        json_begin_object(&json, NULL);
        json_string(&json, "name", name->text);
        json_bool(&json, "on", is_on(&reply->rules, name));
        json_unsigned(&json, "events", name->events);
        json_end_object(&json);
    }
    json_end_array(&json);
    put_rules_json(&json, "groups", "name", groups_of(reply));
    json_end_object(&json);
    json_end_line(&json);
}

static void put_line(struct buffer *text, bool on, const char *events, struct span name)
{
    evlog_buffer_printf(text, "%-5s %15s  ", on ? "on" : "off", events);
    append_escaped(text, ESCAPE_TERMINAL, name.data, name.size);
    append_char(text, '\n');
}

static void put_names(struct buffer *text, const struct control_reply *reply,
                      const struct buffer *names)
{
    struct cursor groups = groups_of(reply);

    evlog_buffer_printf(text, "%-5s %15s  NAME\n", "STATE", "EVENTS");
    for (struct rule group; evlog_rules_next(&groups, &group);)
        put_line(text, group.is_on, "(group)", group.glob);
    for (size_t i = 0; name_at(names, i); i++) {
        const struct listed_name *name = name_at(names, i);

        put_line(text, is_on(&reply->rules, name), human_count(name->events).text,
                 span_of(name->text));
    }
    if (reply->rules.is_paused)
        report("tracing is paused, so nothing is recorded until evlog-ctl resumes it");
}

enum status show_names(struct target *target, struct buffer *text, bool as_json)
{
    struct buffer names = {0};
    enum status status = target_ask(target, CONTROL_STATUS, 0, NULL);

    if (!status && !(status = ask_for_names(target, &names)))
        status = count_names(target->trace, &names);
    if (!status && names.failed)
        status = report_no_memory();
    if (!status) {
        sort_names(&names);
        (as_json ? put_names_json : put_names)(text, &target->reply, &names);
    }
    for (size_t i = 0; name_at(&names, i); i++)
        free(name_at(&names, i)->text);
    evlog_buffer_free(&names);
    return status;
}
