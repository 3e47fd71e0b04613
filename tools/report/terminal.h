/* Lines of text that fit a terminal. */
#ifndef EVLOG_REPORT_TERMINAL_H
#define EVLOG_REPORT_TERMINAL_H

#include "common/escape.h"
#include "common/output.h"

enum style {
    STYLE_PLAIN,
    STYLE_BOLD,
    STYLE_DIM,
    STYLE_ALARM,
    STYLE_GOOD,
    STYLE_SERIES /* and the next five */
};

#define SERIES_STYLES 6

#define MIN_TEXT_WIDTH 40
#define MAX_TEXT_WIDTH 1000

enum colour_choice {
    COLOUR_AUTO,
    COLOUR_ALWAYS,
    COLOUR_NEVER
};

struct terminal {
    struct output *output;
    size_t width;
    bool colour;
    bool omits_rows; /* a table has left rows out */
    bool is_blank;   /* no line yet, or an empty one last */
};

/* A `width` of 0 is that of COLUMNS or of the output. */
struct terminal terminal_for(struct output *output, size_t width, enum colour_choice colour);

/* What follows has this style, where there is colour. A line must end in STYLE_PLAIN. */
void terminal_style(struct terminal *terminal, enum style style);

void terminal_spaces(struct terminal *terminal, size_t count);
void terminal_end_line(struct terminal *terminal);

/* An empty line, unless there is one. */
void terminal_gap(struct terminal *terminal);

/*
 * Untrusted text, wrapped. `lead` starts the first line, and the others are indented as far.
 * Where `text` has runs of spaces, those are the first choice for a break.
 */
void terminal_paragraph(struct terminal *terminal, const char *lead, enum style style,
                        const char *text);

/* The same for text that was built in a buffer, which it frees. */
void terminal_buffer(struct terminal *terminal, const char *lead, enum style style,
                     struct buffer *text);

#endif
