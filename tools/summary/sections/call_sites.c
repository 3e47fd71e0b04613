/* For people: the paths on which calls failed, and the functions that made slow or failed calls. */
#include "summary/code.h"
#include "summary/sections.h"

#define USUAL_PATHS 5
#define NAMED_CALLERS 3

struct failure {
    const struct evlog_call_summary *call;
    const struct evlog_failed_path *path;
};

static int most_first(const void *first, const void *second)
{
    const struct failure *a = first, *b = second;
    int order = larger_first((int64_t)a->path->count, (int64_t)b->path->count);

    order = order ? order : strcmp(a->call->name->text, b->call->name->text);
    order = order ? order : strcmp(a->path->path, b->path->path);
    return order ? order : a->path->number - b->path->number;
}

static void write_failed_paths(struct document *document, const struct evlog_summary *summary)
{
    const struct table table = {.tab = "Calls", .usual_rows = USUAL_PATHS};
    struct buffer all = {0};

    for (size_t i = 0; i < summary->calls.count; i++)
        for (size_t row = 0; row < summary->calls.at[i]->failed_paths.count; row++)
            buffer_append(
                &all,
                &(struct failure){summary->calls.at[i], summary->calls.at[i]->failed_paths.at[row]},
                sizeof(struct failure));

    struct failure *failures = BUFFER_ITEMS(&all, struct failure);
    size_t count = BUFFER_COUNT(&all, struct failure);

    if (count)
        qsort(failures, count, sizeof *failures, most_first);
    for (size_t i = 0, shown = table_begin(document, &table, count); i < shown; i++) {
        table_row(document);
        link_to_name(document, LINK_CALL, failures[i].call->name);
        cell_name(document, COLUMN(NULL, "FAILED CALL", "Failed call", .colour = "call"),
                  failures[i].call->name->text);
        cell_count(document, COLUMN(NULL, "TIMES", "Times"), (int64_t)failures[i].path->count);
        cell_text(document, COLUMN(NULL, "ERRNO", "Errno"),
                  human_errno(failures[i].path->number).text);
        cell_text(document, COLUMN(NULL, "PATH", "Path"), failures[i].path->path);
    }
    table_end(document);
    document->output->failed |= all.failed;
    evlog_buffer_free(&all);
}

static void write_callers(struct document *document, const struct evlog_summary *summary)
{
    struct buffer sums = {0};

    table_begin(document, &(struct table){.tab = "Calls"}, 0);
    for (size_t i = 0; i < summary->calls.count; i++) {
        const struct evlog_call_summary *call = summary->calls.at[i];
        size_t count = sum_timed_sites(call->sites, &sums);

        for (size_t row = 0; row < count && row < FEW_ROWS; row++) {
            const struct evlog_timed_site *sum = &BUFFER_ITEMS(&sums, struct evlog_timed_site)[row];

            table_row(document);
            link_to_name(document, LINK_CALL, call->name);
            cell_name(document, PAGE_ONLY("Slow or failed call", .colour = "call"),
                      call->name->text);
            cell_callers(document, PAGE_ONLY("Made by"), sum->site.frame, NAMED_CALLERS);
            cell_count(document, PAGE_ONLY("Calls"), (int64_t)sum->count);
            cell_count(document, PAGE_ONLY("Errors"), (int64_t)sum->errors);
            cell_duration(document, PAGE_ONLY("Time"), sum->ns);
            cell_source(document, PAGE_ONLY("Source"), sum->site.frame);
        }
    }
    table_end(document);
    document->output->failed |= sums.failed;
    evlog_buffer_free(&sums);
}

void call_sites_section(struct document *document, const struct report *report)
{
    if (document->format != DOCUMENT_JSON)
        write_failed_paths(document, report->summary);
    if (document->format == DOCUMENT_PAGE)
        write_callers(document, report->summary);
}
