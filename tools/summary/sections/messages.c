/* The messages by name, and the texts by format. */
#include "summary/sections.h"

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
    write_rows(document, "texts", COLUMN("name", "TEXT", "Text"), NULL, report->summary->texts);
}
