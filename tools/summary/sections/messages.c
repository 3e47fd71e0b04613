/* The messages by name, the ranges of their fields, and the texts by format. */
#include "summary/sections.h"

static void cells_of_range(struct document *document, const struct evlog_field_range *range)
{
    cell_text(document, COLUMN("name", "FIELD", "Field"), range->name);
    cell_number(document, COLUMN("min", "MIN", "Min"), &range->min);
    cell_number(document, COLUMN("max", "MAX", "Max"), &range->max);
}

static void write_own_ranges(struct document *document, const struct evlog_message_summary *message)
{
    size_t shown = table_begin(document, &(struct table){.key = "fields"}, message->ranges.count);

    for (size_t i = 0; i < shown; i++) {
        table_row(document);
        cells_of_range(document, message->ranges.at[i]);
    }
    table_end(document);
}

/* The text and the page have the ranges of all messages in one table. */
static void write_all_ranges(struct document *document, evlog_message_rows messages)
{
    size_t count = 0;

    for (size_t i = 0; i < messages.count; i++)
        count += messages.at[i]->ranges.count;

    size_t left =
        table_begin(document, &(struct table){.tab = "Messages", .usual_rows = MANY_ROWS}, count);

    for (size_t i = 0; i < messages.count; i++) {
        for (size_t j = 0; j < messages.at[i]->ranges.count && left; j++, left--) {
            table_row(document);
            link_to_name(document, LINK_EVENTS, messages.at[i]->name);
            cell_name(document, COLUMN(NULL, "MESSAGE", "Message"), messages.at[i]->name->text);
            cells_of_range(document, messages.at[i]->ranges.at[j]);
        }
    }
    table_end(document);
}

static void write_rows(struct document *document, const char *key, const struct column *name,
                       const char *bytes_title, evlog_message_rows rows)
{
    size_t shown = table_begin(document, &(struct table){key, .tab = "Messages"}, rows.count);
    uint64_t hidden = 0;

    for (size_t i = 0; i < shown; i++) {
        table_row(document);
        link_to_name(document, LINK_EVENTS, rows.at[i]->name);
        cell_name(document, name, rows.at[i]->name->text);
        cell_count(document, COLUMN("count", "COUNT", "Count"), rows.at[i]->count);
        cell_bytes(document, COLUMN("bytes", bytes_title, "Payload"), rows.at[i]->bytes);
        if (rows.at[i]->ranges.count)
            write_own_ranges(document, rows.at[i]);
    }
    for (size_t i = shown; i < rows.count; i++)
        hidden += rows.at[i]->count;
    if (table_rest(document, rows.count - shown))
        cell_count(document, TEXT_ONLY("COUNT"), hidden);
    table_end(document);
}

void messages_section(struct document *document, const struct report *report)
{
    write_rows(document, "messages", COLUMN("name", "MESSAGE", "Message"), "BYTES",
               report->summary->messages);
    write_all_ranges(document, report->summary->messages);
    write_rows(document, "texts", COLUMN("name", "TEXT", "Text"), NULL, report->summary->texts);
}
