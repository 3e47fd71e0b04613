/* What moved since the baseline. */
#include "summary/sections.h"

struct link link_to_change(const struct evlog_change *change)
{
    enum link_kind kind = strcmp(change->subject, "phase") == 0  ? LINK_PHASE
                          : strcmp(change->subject, "lock") == 0 ? LINK_LOCK
                          : strcmp(change->subject, "call") == 0 ? LINK_CALL
                          : strcmp(change->subject, "task") == 0 ? LINK_TASK
                                                                 : LINK_NONE;

    return (struct link){.kind = kind, .name = change->name};
}

static void add_change(struct document *document, const struct report *report,
                       const struct evlog_change *change)
{
    struct cell value = {.type = change->in_bytes ? CELL_BYTES : CELL_DURATION};
    int64_t moved = larger(change->after, 0) - larger(change->before, 0);
    bool fails = exceeds_limit(report, change);
    struct link link = link_to_change(change);

    table_row(document);
    table_link(document, &link);
    cell_text(document, JSON_ONLY("subject"), change->subject);
    cell_text(document, JSON_ONLY("name"), change->name);
    cell_text(document, JSON_ONLY("figure"), change->figure);
    cell_printf(document, COLUMN(NULL, "AGAINST THE BASELINE", "What"), "%s%s%s", change->subject,
                *change->name ? " " : "", change->name);
    cell_text(document, COLUMN(NULL, "FIGURE", "Figure"), change_figure(change));
    value.number = change->before;
    cell_add(document, COLUMN("before", "BEFORE", "Before", .spare = 1), value);
    value.number = change->after;
    cell_add(document, COLUMN("after", "AFTER", "After", .spare = 1), value);
    document->style = moved > 0 ? STYLE_ALARM : STYLE_GOOD;
    cell_printf(document, TEXT_ONLY("MOVED", .spare = 2, .is_figure = true), "%c%s",
                moved > 0 ? '+' : '-', change_value(change, llabs(moved)).text);
    cell_text(document, COLUMN(NULL, "CHANGE", "Change", .is_figure = true),
              change_growth(change).text);
    cell_text(document, TEXT_ONLY("LIMIT"), fails ? "FAILS" : "");
    cell_text(document, PAGE_ONLY("Verdict"), fails ? "fails" : change->notable ? "notable" : "");
    cell_flag(document, JSON_ONLY("notable"), change->notable);
    cell_flag(document, JSON_ONLY("fails"), fails);
}

/* The text has only the notable moves, and by default every one that fails. */
void baseline_section(struct document *document, const struct report *report)
{
    const struct evlog_comparison *comparison = &report->comparison;
    bool is_text = document->format == DOCUMENT_TEXT;
    struct buffer note = {0};
    size_t seen = 0, hidden = 0;

    if (!report->baseline_path) {
        cell_text(document, JSON_ONLY("baseline"), NULL);
        return;
    }
    if (!is_text)
        evlog_buffer_printf(&note, "Compared with %s", report->baseline_path);
    group_begin(document, "baseline");
    cell_text(document, JSON_ONLY("path"), report->baseline_path);
    table_begin(document, &(struct table){.key = "changes", .tab = "Baseline", .note = note.data},
                is_text ? 0 : comparison->count);
    for (size_t i = 0; i < comparison->count; i++) {
        const struct evlog_change *change = &comparison->changes[i];

        if (is_text && !change->notable)
            continue;
        if (seen++ < document_rows(document, comparison->count, FEW_ROWS) ||
            (!document->most_rows && exceeds_limit(report, change)))
            add_change(document, report, change);
        else
            hidden++;
    }
    table_rest(document, hidden);
    table_end(document);
    group_end(document);
    evlog_buffer_free(&note);
}
