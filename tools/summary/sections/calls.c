/* The recorded calls. */
#include "base/errno_names.h"
#include "summary/code.h"
#include "summary/sections.h"

#define NAMED_ERRORS 3

static void add_errors(struct document *document, const struct evlog_call_summary *call)
{
    struct buffer text = {0};

    for (size_t i = 0; i < call->by_errno.count && i < NAMED_ERRORS; i++) {
        evlog_buffer_printf(&text, "%s%s", i ? ", " : "",
                            human_errno(call->by_errno.at[i]->number).text);
        if (call->by_errno.count > 1 || !document->terminal)
            evlog_buffer_printf(&text, " %s", human_count(call->by_errno.at[i]->count).text);
    }
    append_text(&text, call->by_errno.count > NAMED_ERRORS ? ", …" : "");
    cell_count(document, COLUMN("errors", "ERRORS", "Errors", .hides_zero = true), call->errors);
    cell_buffer(document, COLUMN(NULL, "ERRNO", "By errno", .spare = 1), &text);
    table_begin(document, &(struct table){.key = "by_errno"}, 0);
    for (size_t i = 0; i < call->by_errno.count; i++) {
        table_row(document);
        cell_id(document, JSON_ONLY("errno"), call->by_errno.at[i]->number);
        cell_text(document, JSON_ONLY("name"), evlog_errno_name(call->by_errno.at[i]->number));
        cell_count(document, JSON_ONLY("count"), call->by_errno.at[i]->count);
    }
    table_end(document);
}

static void add_failed_paths(struct document *document, const struct evlog_call_summary *call)
{
    size_t shown =
        table_begin(document, &(struct table){.key = "failed_paths"}, call->failed_paths.count);

    for (size_t i = 0; i < shown; i++) {
        table_row(document);
        cell_text(document, JSON_ONLY("path"), call->failed_paths.at[i]->path);
        cell_id(document, JSON_ONLY("errno"), call->failed_paths.at[i]->number);
        cell_count(document, JSON_ONLY("count"), (int64_t)call->failed_paths.at[i]->count);
    }
    table_end(document);
}

static void add_call(struct document *document, const struct report *report,
                     const struct evlog_call_summary *call)
{
    static const char *const waits[] = {"other", "io", "sleep", "lock"};
    bool is_in_phase = call->phases.count && call->phases.at[0]->phase;

    table_row(document);
    link_to_name(document, LINK_CALL, call->name);
    cell_name(document, COLUMN("name", "CALL", "Call", .colour = "call"), call->name->text);
    cell_text(document, COLUMN("wait", NULL, "Waits for"), waits[call->wait]);
    cell_count(document, COLUMN("calls", "CALLS", "Calls"), call->calls);
    cell_duration(document, COLUMN("total_ns", "TIME", "Time"), call->total_ns);
    cell_duration(document, TEXT_ONLY("A CALL", .spare = 2),
                  call->calls ? call->total_ns / (int64_t)call->calls : EVLOG_UNKNOWN);
    cell_duration(document, JSON_ONLY("min_ns"), call->durations.min_ns);
    cell_duration(document, COLUMN("p50_ns", NULL, "Median"), call->durations.p50_ns);
    cell_duration(document, COLUMN("p99_ns", NULL, "p99"), call->durations.p99_ns);
    cell_duration(document, COLUMN("max_ns", "MAX", "Max", .spare = 4), call->durations.max_ns);
    cell_count(document, COLUMN("unclosed", "UNCLOSED", "Unclosed", 5, .hides_zero = true),
               call->unclosed);
    add_errors(document, call);
    cell_leading_phases(document, COLUMN(NULL, "MOSTLY IN", "In phases", .spare = 3), call->phases,
                        call->total_ns, document->terminal ? is_in_phase : 2);
    table_of_shares(document, "phases", call->phases, "count", "total_ns");
    table_of_sites(document, report, "sites", call->sites, "total_ns", true);
    if (writes_stacks(document, report))
        add_failed_paths(document, call);
}

/* After its usual rows, the text goes on with the calls that had errors. */
void calls_section(struct document *document, const struct report *report)
{
    const struct table table = {.key = "calls", .tab = "Calls", .usual_rows = MANY_ROWS};
    size_t count = report->summary->calls.count, left = table_begin(document, &table, count);

    for (size_t i = 0; i < count && left; i++) {
        if (i < document_rows(document, count, FEW_ROWS) || report->summary->calls.at[i]->errors) {
            add_call(document, report, report->summary->calls.at[i]);
            left--;
        }
    }
    table_end(document);
}
