#include "summary/html/html.h"

#include "summary/html/data.h"
#include "summary/html/note.h"
#include "summary/html/template.h"

#include <stdlib.h>

/* A page stays small enough to attach to a report, and to open at once. */
#define MAX_PAGE_SIZE 19000000
#define MAX_NOTE_SIZE 300

/* The timeline's weight is an estimate. Its rendering is measured too. */
#define TIMELINE_BUDGET 15000000

/* Room for a note that is not of a payload, such as an address. */
#define SHORT_NOTE_SIZE 24

struct html {
    struct zoom zoom;
    struct notes notes;
};

struct html *html_new(const struct evlog_reader *reader, struct evlog_summary_options *options)
{
    const struct evlog_overview *overview = evlog_reader_overview(reader);
    struct html *html = calloc(1, sizeof *html);

    if (!html)
        return NULL;
    html->notes.limit = MAX_NOTE_SIZE;
    html->zoom.options = (struct zoom_options){
        .length_ns = overview->to_ns - overview->from_ns,
        .budget = TIMELINE_BUDGET,
        .keeps_slowest = true,
        .describe = note_span,
        .context = &html->notes,
    };
    options->on_live_bytes = evlog_zoom_add_live_bytes;
    options->context = &html->zoom;
    return html;
}

int html_add(struct html *html, const struct evlog_event *events, size_t count)
{
    return evlog_zoom_add(&html->zoom, events, count);
}

/* Appends a space and a word, which a shell reads back as the same bytes. */
static void append_word(struct buffer *line, const char *word)
{
    static const char plain[] =
        "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_./-";
    size_t size = strlen(word);
    bool is_text = is_printable(word, size) && !strpbrk(word, "\t\r\n");

    append_text(line, " ");
    if (size && strspn(word, plain) == size) {
        append_text(line, word);
        return;
    }
    append_text(line, is_text ? "'" : "$'");
    for (const char *at = word; *at; at++) {
        if (!is_text && !strchr(plain, *at))
            evlog_buffer_printf(line, "\\x%02x", (unsigned char)*at);
        else if (*at == '\'')
            append_text(line, "'\\''");
        else
            append_char(line, *at);
    }
    append_text(line, "'");
}

void write_command(struct json *json, const struct command *command)
{
    struct buffer line = {0};

    for (size_t i = 0; i < BUFFER_COUNT(&command->filters, struct command_filter); i++) {
        struct command_filter filter = BUFFER_ITEMS(&command->filters, struct command_filter)[i];

        if (strcmp(filter.key, "from") != 0 && strcmp(filter.key, "to") != 0) {
            evlog_buffer_printf(&line, " --%s", filter.key);
            append_word(&line, filter.value);
        }
    }
    json_text(json, "filters", line.data, line.size);
    line.size = 0;
    for (size_t i = 0; i < command->operand_count; i++) {
        if (command->operands[i][0] == '-' && command->operands[i][1]) {
            append_text(&line, " --");
            break;
        }
    }
    for (size_t i = 0; i < command->operand_count; i++)
        append_word(&line, command->operands[i]);
    json_text(json, "inputs", line.data, line.size);
    json->buffer->failed |= line.failed;
    evlog_buffer_free(&line);
}

/* How many spans or readings a page holds with none in a group. */
static void write_capacity(struct json *json, const struct notes *notes)
{
    json_begin_object(json, "capacity");
    json_unsigned(json, "plain", TIMELINE_BUDGET / (SPAN_WEIGHT + SHORT_NOTE_SIZE));
    json_unsigned(json, "with_payload",
                  TIMELINE_BUDGET / (SPAN_WEIGHT + SHORT_NOTE_SIZE + notes->widest));
    json_end_object(json);
}

static void write_timeline_to_fit(struct json *json, struct zoom *zoom, size_t limit)
{
    struct json start = *json;
    size_t size = json->buffer->size;

    for (bool can_shrink = true;;) {
        write_timeline(json, zoom);
        if (json->buffer->size <= limit || !can_shrink)
            return;
        can_shrink = evlog_zoom_shrink(zoom, zoom->weight / 4 * 3) && zoom->weight;
        *json = start;
        json->buffer->size = size;
    }
}

void append_page_start(struct buffer *out, bool is_served)
{
    append_text(out, page_before_policy);
    append_text(out, is_served ? "'self'" : "'none'");
    append_text(out, page_before_data);
}

void append_page_end(struct buffer *out)
{
    append_text(out, page_after_data);
}

void html_render(struct html *html, struct buffer *out, const struct report *report,
                 const struct command *command)
{
    struct json json = {.buffer = out, .in_html = true};
    size_t limit = out->size + MAX_PAGE_SIZE - strlen(page_after_data);

    evlog_zoom_finish(&html->zoom, report->summary->from_ns + report->summary->elapsed_ns);
    append_page_start(out, false);
    json_begin_object(&json, NULL);
    write_command(&json, command);
    write_capacity(&json, &html->notes);
    json_integer(&json, "from", report->summary->from_ns);
    json_integer(&json, "to", report->summary->from_ns + report->summary->elapsed_ns);
    write_report(&json, report, &html->zoom);
    write_timeline_to_fit(&json, &html->zoom, limit);
    json_end_object(&json);
    append_page_end(out);
    out->failed |= html->zoom.failed || html->notes.scratch.failed;
}

void html_free(struct html *html)
{
    if (!html)
        return;
    evlog_zoom_free(&html->zoom);
    evlog_buffer_free(&html->notes.scratch);
    free(html);
}
