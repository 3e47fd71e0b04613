/*
 * Makes untrusted bytes into text that stays text. Every result is valid UTF-8 and holds no control
 * code, line separator or bidirectional override. A byte that is not part of valid UTF-8 shows as
 * the four characters \xNN, so that distinct names stay distinct.
 */
#ifndef EVLOG_TOOLS_ESCAPE_H
#define EVLOG_TOOLS_ESCAPE_H

#include "base/buffer.h"

enum escape {
    ESCAPE_TERMINAL,    /* as in C: \n, \x1b, \u202e and \\ */
    ESCAPE_QUOTED,      /* the same, and \" */
    ESCAPE_HTML,        /* as for a terminal, with entities; for content and quoted attributes */
    ESCAPE_UTF8,        /* only bytes that are not UTF-8; for a binary format's strings */
    ESCAPE_JSON,        /* the inside of a string */
    ESCAPE_JSON_IN_HTML /* the same, with no < > or & */
};

/* Room for `size` bytes once escaped, and for a pair of quotes. */
#define ESCAPED_SIZE(size) (6 * (size_t)(size) + 8)

/* Returns the place after what it wrote. The caller has made room. */
char *put_escaped(char *to, enum escape escape, const void *text, size_t size);

/* Whether the text is printable ASCII that ESCAPE_TERMINAL would leave as it is. */
bool is_plain_for_terminal(const char *text, size_t size);

void append_escaped(struct buffer *buffer, enum escape escape, const void *text, size_t size);

static inline void append_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

static inline void append_char(struct buffer *buffer, char character)
{
    buffer_append(buffer, &character, 1);
}

/*
 * Makes text that is already escaped, for a terminal or as JSON, into one CSV cell in its place,
 * and returns the new end. A cell that a spreadsheet would take for a formula gets a leading '.
 * ESCAPED_SIZE has the room for it.
 */
char *make_csv_cell(char *start, char *end);

/* The same for a part of a cell that has its quotes. */
char *double_quotes(char *start, char *end);

/* Whether the bytes are UTF-8 with no unsafe character other than tabs and line ends. */
bool is_printable(const void *text, size_t size);

/* The columns that escaped text takes on a terminal. */
size_t text_width(const char *text, size_t size);

/* The size of the longest start of escaped text that takes at most `width` columns. */
size_t text_fit(const char *text, size_t size, size_t width);

#endif
