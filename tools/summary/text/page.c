#include "summary/text/page.h"

#include <ctype.h>

void page_style(struct page *page, enum style style)
{
    static const char *const codes[STYLE_SERIES + SERIES_STYLES] = {
        "\33[0m",    "\33[0;1m",  "\33[0;2m",  "\33[0;1;31m", "\33[0;32m", "\33[0;36m",
        "\33[0;33m", "\33[0;35m", "\33[0;32m", "\33[0;94m",   "\33[0;91m",
    };

    if (page->colour)
        append_text(&page->output->buffer, codes[style]);
}

void page_spaces(struct page *page, size_t count)
{
    char *spaces = evlog_buffer_extend(&page->output->buffer, count);

    if (spaces)
        memset(spaces, ' ', count);
}

void page_end_line(struct page *page)
{
    struct buffer *buffer = &page->output->buffer;

    while (buffer->size && buffer->data[buffer->size - 1] == ' ')
        buffer->size--;
    append_char(buffer, '\n');
    page->is_blank = false;
    output_drain(page->output);
}

void page_gap(struct page *page)
{
    if (!page->is_blank)
        page_end_line(page);
    page->is_blank = true;
}

/* The size of the first line. A number stays with its unit if it can. */
static size_t line_size(const char *text, size_t size, size_t width)
{
    size_t fit = text_fit(text, size, width);

    if (fit == size)
        return size;
    for (size_t i = fit; i > 0; i--)
        if (text[i] == ' ' && text[i - 1] == ' ')
            return i;
    for (size_t i = fit; i > 0; i--)
        if (text[i] == ' ' && !isdigit((unsigned char)text[i - 1]))
            return i;
    return fit ? fit : size;
}

void page_paragraph(struct page *page, const char *lead, enum style style, const char *text)
{
    struct buffer *buffer = &page->output->buffer;
    struct buffer escaped = {0};
    size_t indent = text_width(lead, strlen(lead));

    append_escaped(&escaped, ESCAPE_TERMINAL, text, strlen(text));
    for (size_t done = 0; done < escaped.size;) {
        size_t size = line_size(escaped.data + done, escaped.size - done, page->width - indent);

        if (done)
            page_spaces(page, indent);
        else
            append_text(buffer, lead);
        page_style(page, style);
        buffer_append(buffer, escaped.data + done, size);
        page_style(page, STYLE_PLAIN);
        page_end_line(page);
        for (done += size; done < escaped.size && escaped.data[done] == ' ';)
            done++;
    }
    buffer->failed |= escaped.failed;
    evlog_buffer_free(&escaped);
}

void page_buffer(struct page *page, const char *lead, enum style style, struct buffer *text)
{
    append_char(text, '\0');
    if (text->failed)
        page->output->buffer.failed = true;
    else
        page_paragraph(page, lead, style, text->data);
    evlog_buffer_free(text);
}
