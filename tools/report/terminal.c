#include "report/terminal.h"

#include <ctype.h>
#include <stdlib.h>
#include <sys/ioctl.h>

/* The width for a file or a pipe. */
#define DEFAULT_WIDTH 100

static size_t width_of(const struct output *output, size_t chosen)
{
    const char *columns = getenv("COLUMNS");
    long width = chosen ? (long)chosen : columns ? strtol(columns, NULL, 10) : 0;
    struct winsize window;

    if (width <= 0 && output->is_terminal && ioctl(output->fd, TIOCGWINSZ, &window) == 0)
        width = window.ws_col;
    if (width <= 0)
        return DEFAULT_WIDTH;
    return width < MIN_TEXT_WIDTH   ? MIN_TEXT_WIDTH
           : width > MAX_TEXT_WIDTH ? MAX_TEXT_WIDTH
                                    : (size_t)width;
}

static bool uses_colour(const struct output *output, enum colour_choice choice)
{
    const char *no_color = getenv("NO_COLOR"), *name = getenv("TERM");

    if (choice != COLOUR_AUTO)
        return choice == COLOUR_ALWAYS;
    return output->is_terminal && !(no_color && *no_color) && !(name && strcmp(name, "dumb") == 0);
}

struct terminal terminal_for(struct output *output, size_t width, enum colour_choice colour)
{
    return (struct terminal){.output = output,
                             .width = width_of(output, width),
                             .colour = uses_colour(output, colour),
                             .is_blank = true};
}

void terminal_style(struct terminal *terminal, enum style style)
{
    static const char *const codes[STYLE_SERIES + SERIES_STYLES] = {
        "\33[0m",    "\33[0;1m",  "\33[0;2m",  "\33[0;1;31m", "\33[0;32m", "\33[0;36m",
        "\33[0;33m", "\33[0;35m", "\33[0;32m", "\33[0;94m",   "\33[0;91m",
    };

    if (terminal->colour)
        append_text(&terminal->output->buffer, codes[style]);
}

void terminal_spaces(struct terminal *terminal, size_t count)
{
    char *spaces = evlog_buffer_extend(&terminal->output->buffer, count);

    if (spaces)
        memset(spaces, ' ', count);
}

void terminal_end_line(struct terminal *terminal)
{
    struct buffer *buffer = &terminal->output->buffer;

    while (buffer->size && buffer->data[buffer->size - 1] == ' ')
        buffer->size--;
    append_char(buffer, '\n');
    terminal->is_blank = false;
    output_drain(terminal->output);
}

void terminal_gap(struct terminal *terminal)
{
    if (!terminal->is_blank)
        terminal_end_line(terminal);
    terminal->is_blank = true;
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

void terminal_paragraph(struct terminal *terminal, const char *lead, enum style style,
                        const char *text)
{
    struct buffer *buffer = &terminal->output->buffer;
    struct buffer escaped = {0};
    size_t indent = text_width(lead, strlen(lead));

    append_escaped(&escaped, ESCAPE_TERMINAL, text, strlen(text));
    for (size_t done = 0; done < escaped.size;) {
        size_t size = line_size(escaped.data + done, escaped.size - done, terminal->width - indent);

        if (done)
            terminal_spaces(terminal, indent);
        else
            append_text(buffer, lead);
        terminal_style(terminal, style);
        buffer_append(buffer, escaped.data + done, size);
        terminal_style(terminal, STYLE_PLAIN);
        terminal_end_line(terminal);
        for (done += size; done < escaped.size && escaped.data[done] == ' ';)
            done++;
    }
    buffer->failed |= escaped.failed;
    evlog_buffer_free(&escaped);
}

void terminal_buffer(struct terminal *terminal, const char *lead, enum style style,
                     struct buffer *text)
{
    append_char(text, '\0');
    if (text->failed)
        terminal->output->buffer.failed = true;
    else
        terminal_paragraph(terminal, lead, style, text->data);
    evlog_buffer_free(text);
}
