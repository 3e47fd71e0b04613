/* The summary's own JSON, cut to the rows that matter most, and each row's slowest instances. */
#include "summary/html/data.h"

#include "summary/json_report.h"

#include <stdlib.h>

#define PHASES_OF_A_THREAD 6

/* A view of a summary's rows. It owns only its buffers. */
struct excerpt {
    struct evlog_summary summary;
    struct buffer threads;     /* struct evlog_thread_summary */
    struct buffer thread_rows; /* pointers to those */
    struct buffer tree_rows;   /* struct evlog_phase_summary * */
};

/* Shortens a table, and tells the page how long it was. */
static void cut(struct json *json, const char *key, size_t *count, size_t rows)
{
    if (*count > rows) {
        json_unsigned(json, key, *count);
        *count = rows;
    }
}

static int busiest_first(const void *first, const void *second)
{
    const struct evlog_thread_summary *a = first, *b = second;

    if (a->cpu_ns != b->cpu_ns)
        return a->cpu_ns < b->cpu_ns ? 1 : -1;
    if (a->events != b->events)
        return a->events < b->events ? 1 : -1;
    return (a->index > b->index) - (a->index < b->index);
}

static void cut_threads(struct json *json, struct excerpt *excerpt, size_t rows)
{
    struct evlog_summary *summary = &excerpt->summary;

    for (size_t i = 0; i < summary->threads.count; i++)
        buffer_append(&excerpt->threads, summary->threads.at[i],
                      sizeof(struct evlog_thread_summary));

    struct evlog_thread_summary *threads =
        BUFFER_ITEMS(&excerpt->threads, struct evlog_thread_summary);
    size_t count = BUFFER_COUNT(&excerpt->threads, struct evlog_thread_summary);

    if (count > rows)
        qsort(threads, count, sizeof *threads, busiest_first);
    cut(json, "threads", &count, rows);
    for (size_t i = 0; i < count; i++) {
        void *row = &threads[i];

        threads[i].slice_count = 0;
        threads[i].tree.count = 0;
        if (threads[i].phases.count > PHASES_OF_A_THREAD)
            threads[i].phases.count = PHASES_OF_A_THREAD;
        buffer_append(&excerpt->thread_rows, &row, sizeof row);
    }
    summary->threads.at = BUFFER_ITEMS(&excerpt->thread_rows, struct evlog_thread_summary *);
    summary->threads.count = BUFFER_COUNT(&excerpt->thread_rows, void *);
}

/* Lists the paths that took at least that long, and lie in none that is left out. */
static size_t list_paths(struct buffer *list, evlog_phase_rows tree, uint64_t least_ns)
{
    uint32_t deepest = 0;

    list->size = 0;
    for (size_t i = 0; i < tree.count; i++) {
        void *row = tree.at[i];
        bool is_kept = (uint64_t)tree.at[i]->total_ns >= least_ns;

        if (tree.at[i]->depth > deepest)
            continue;
        deepest = tree.at[i]->depth + is_kept;
        if (is_kept)
            buffer_append(list, &row, sizeof row);
    }
    return BUFFER_COUNT(list, void *);
}

static void cut_tree(struct json *json, struct excerpt *excerpt, size_t rows)
{
    evlog_phase_rows *tree = &excerpt->summary.tree;
    uint64_t too_low = 0, enough = (uint64_t)INT64_MAX + 1;

    if (tree->count <= rows)
        return;
    while (enough - too_low > 1) {
        uint64_t middle = too_low + (enough - too_low) / 2;

        if (list_paths(&excerpt->tree_rows, *tree, middle) > rows)
            too_low = middle;
        else
            enough = middle;
    }
    json_unsigned(json, "tree", tree->count);
    tree->count = list_paths(&excerpt->tree_rows, *tree, enough);
    tree->at = BUFFER_ITEMS(&excerpt->tree_rows, struct evlog_phase_summary *);
}

static void cut_tables(struct json *json, struct report *report, struct excerpt *excerpt,
                       size_t rows)
{
    struct evlog_summary *summary = &excerpt->summary;

    json_begin_object(json, "row_counts");
    cut_threads(json, excerpt, rows);
    cut_tree(json, excerpt, rows);
    cut(json, "phases", &summary->phases.count, rows);
    cut(json, "messages", &summary->messages.count, rows);
    cut(json, "texts", &summary->texts.count, rows);
    cut(json, "counters", &summary->counters.count, rows);
    cut(json, "tasks", &summary->tasks.count, rows);
    cut(json, "locks", &summary->locks.count, rows);
    cut(json, "lock_instances", &summary->lock_instances.count, rows);
    cut(json, "calls", &summary->calls.count, rows);
    cut(json, "allocators", &summary->memory.allocators.count, rows);
    cut(json, "losses", &summary->losses.count, rows);
    cut(json, "changes", &report->comparison.count, rows);
    cut(json, "cost_centres", &summary->cost_centres.count, rows);
    json_end_object(json);
}

static void write_instances(struct json *json, const struct zoom *zoom, enum slowest_kind kind,
                            const struct evlog_name *name)
{
    const struct slowest *slowest = name ? slowest_find(&zoom->slowest, kind, name->index) : NULL;

    if (!slowest)
        return;
    json_begin_object(json, NULL);
    json_string(json, "name", name->text);
    json_begin_array(json, "instances");
    for (size_t i = 0; i < slowest->count; i++) {
        const struct instance *instance = &slowest->items[i];

        json_begin_object(json, NULL);
        json_unsigned(json, "lane", instance->lane);
        json_unsigned(json, "track", instance->track);
        json_integer(json, "start_ns", instance->span.start_ns);
        json_integer(json, "duration_ns", instance->span.busy_ns);
        json_unsigned(json, "flags", instance->span.flags);
        json_string(json, "note", instance->span.note);
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static void write_slowest(struct json *json, const struct zoom *zoom,
                          const struct evlog_summary *summary)
{
    json_begin_object(json, "slowest");
    json_begin_array(json, "phases");
    for (size_t i = 0; i < summary->phases.count; i++)
        write_instances(json, zoom, SLOWEST_PHASE, summary->phases.at[i]->name);
    json_end_array(json);
    json_begin_array(json, "locks");
    for (size_t i = 0; i < summary->locks.count; i++)
        write_instances(json, zoom, SLOWEST_LOCK, summary->locks.at[i]->name);
    json_end_array(json);
    json_begin_array(json, "calls");
    for (size_t i = 0; i < summary->calls.count; i++)
        write_instances(json, zoom, SLOWEST_CALL, summary->calls.at[i]->name);
    json_end_array(json);
    json_end_object(json);
}

void write_tables(struct json *json, const struct report *report, const struct zoom *zoom,
                  size_t rows)
{
    struct excerpt excerpt = {.summary = *report->summary};
    struct report shortened = *report;

    /* The caller may take this text back, so the rendering drains an output that stays empty. */
    shortened.output = &(struct output){.fd = -1};
    shortened.summary = &excerpt.summary;

    cut_tables(json, &shortened, &excerpt, rows);
    json_key(json, "summary");
    render_json(json, &shortened);
    write_slowest(json, zoom, &excerpt.summary);

    json->buffer->failed |=
        excerpt.threads.failed || excerpt.thread_rows.failed || excerpt.tree_rows.failed;
    evlog_buffer_free(&excerpt.threads);
    evlog_buffer_free(&excerpt.thread_rows);
    evlog_buffer_free(&excerpt.tree_rows);
}
