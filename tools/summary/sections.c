#include "summary/sections.h"

void write_sections(struct document *document, const void *context)
{
    const struct report *report = context;

    /* In text, the answer to a question about groups is not buried among the other tables. */
    if (document->terminal && asks_for_groups(report->settings)) {
        run_section(document, report);
        baseline_section(document, report);
        losses_section(document, report);
        groups_section(document, report);
        return;
    }
#define WRITE_SECTION(name) name##_section(document, report);
    EACH_SECTION(WRITE_SECTION)
}

void append_thread(struct buffer *buffer, const struct report *report,
                   const struct evlog_thread_summary *thread)
{
    append_text(buffer, thread->name);
    if (thread->process && (report->shows_tids || !*thread->name))
        evlog_buffer_printf(buffer, " %u", thread->tid);
}

void cell_thread(struct document *document, const struct column *column,
                 const struct report *report, const struct evlog_thread_summary *thread)
{
    struct buffer label = {0};

    append_thread(&label, report, thread);
    cell_buffer(document, column, &label);
}

void cell_number(struct document *document, const struct column *column,
                 const struct evlog_number *number)
{
    char text[EVLOG_NUMBER_TEXT];

    if (!number->is_integer)
        cell_real(document, column, number->value);
    else if (number->high == -(int64_t)(number->low >> 63))
        cell_integer(document, column, (int64_t)number->low);
    else
        cell_literal(document, column, evlog_number_text(number, text));
}

void cell_label(struct document *document, const struct column *column,
                const struct evlog_label *label)
{
    if (label->type == EVLOG_LABEL_LITERAL)
        cell_literal(document, column, label->text);
    else
        cell_text(document, column, label->type == EVLOG_LABEL_NONE ? NULL : label->text);
}

void cells_of_ids(struct document *document, const struct evlog_thread_summary *thread)
{
    cell_id(document, JSON_ONLY("pid"), thread->process ? thread->process->pid : EVLOG_UNKNOWN);
    cell_id(document, JSON_ONLY("tid"), thread->process ? thread->tid : EVLOG_UNKNOWN);
}

void cells_of_spread(struct document *document, const struct evlog_spread *spread,
                     unsigned p50_spare, unsigned p99_spare, unsigned max_spare)
{
    cell_duration(document, JSON_ONLY("min_ns"), spread->min_ns);
    cell_duration(document, COLUMN("p50_ns", "P50", "Median", p50_spare), spread->p50_ns);
    cell_duration(document, COLUMN("p99_ns", "P99", "p99", p99_spare), spread->p99_ns);
    cell_duration(document, COLUMN("max_ns", "MAX", "Max", max_spare), spread->max_ns);
}

void cell_leading_phases(struct document *document, const struct column *column,
                         evlog_share_rows rows, int64_t whole_ns, size_t most)
{
    struct buffer text = {0};

    for (size_t i = 0; i < rows.count && i < most && rows.at[i]->ns; i++)
        evlog_buffer_printf(&text, "%s%.80s %s", i ? ", " : "", phase_label(rows.at[i]->phase),
                            human_share(share_of(rows.at[i]->ns, whole_ns)).text);
    cell_buffer(document, column, &text);
}

void table_of_shares(struct document *document, const char *key, evlog_share_rows rows,
                     const char *count_key, const char *time_key)
{
    size_t shown = table_begin(document, &(struct table){.key = key}, rows.count);

    for (size_t i = 0; i < shown; i++) {
        table_row(document);
        cell_name(document, JSON_ONLY("phase"), text_of(rows.at[i]->phase));
        cell_count(document, JSON_ONLY(count_key), (int64_t)rows.at[i]->count);
        cell_duration(document, JSON_ONLY(time_key), rows.at[i]->ns);
    }
    table_end(document);
}

void link_to_name(struct document *document, enum link_kind kind, const struct evlog_name *name)
{
    table_link(document, &(struct link){.kind = kind, .name = name->text});
}

void link_on_thread(struct document *document, const struct evlog_thread_summary *thread,
                    struct link link)
{
    link.pid = thread->process ? thread->process->pid : 0;
    link.tid = thread->tid;
    table_link(document, &link);
}
