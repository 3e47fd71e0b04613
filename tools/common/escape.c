#include "common/escape.h"

#include "common/number.h"

#include <wchar.h>

struct character {
    uint32_t code;
    size_t size; /* 0 if the bytes are not UTF-8 */
};

static struct character decode_utf8(const uint8_t *at, const uint8_t *end)
{
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    const struct character invalid = {*at, 0};

    if (*at < 0x80)
        return (struct character){*at, 1};
    size_t size = *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : 2;
    if (*at < 0xc2 || *at > 0xf4 || size > (size_t)(end - at))
        return invalid;
    uint32_t code = *at & (0x7fU >> size);
    for (size_t i = 1; i < size; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return invalid;
        code = code << 6 | (at[i] & 0x3f);
    }
    if (code < lowest[size] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        return invalid;
    return (struct character){code, size};
}

/* Control codes, and what breaks a line, reorders it or hides in it. All are below 0x10000. */
static bool is_unsafe(uint32_t code)
{
    if (code < 0xa0)
        return code < 0x20 || code >= 0x7f;
    return code == 0x61c || code == 0x200b || code == 0x200e || code == 0x200f ||
           (code >= 0x2028 && code <= 0x202e) || (code >= 0x2060 && code <= 0x206f) ||
           code == 0xfeff || (code >= 0xfff9 && code <= 0xfffb) || code == 0xfffe || code == 0xffff;
}

static bool is_json(enum escape escape)
{
    return escape == ESCAPE_JSON || escape == ESCAPE_JSON_IN_HTML;
}

/* The short spelling of a character that has one, or NULL. */
static const char *replacement(enum escape escape, uint32_t code)
{
    bool html = escape == ESCAPE_HTML;
    bool script = escape == ESCAPE_JSON_IN_HTML;

    switch (code) {
    case '\\':
        return "\\\\";
    case '\n':
        return "\\n";
    case '\r':
        return "\\r";
    case '\t':
        return "\\t";
    case '"':
        return html ? "&quot;" : escape == ESCAPE_TERMINAL ? NULL : "\\\"";
    case '\'':
        return html ? "&#39;" : NULL;
    case '<':
        return html ? "&lt;" : script ? "\\u003c" : NULL;
    case '>':
        return html ? "&gt;" : script ? "\\u003e" : NULL;
    case '&':
        return html ? "&amp;" : script ? "\\u0026" : NULL;
    default:
        return NULL;
    }
}

static char *put_byte_escape(char *to, const char *prefix, uint8_t byte)
{
    return put_hex_bytes(put_text(to, prefix), &byte, 1);
}

static char *put_unsafe(char *to, enum escape escape, uint32_t code)
{
    if (code < 0x80 && !is_json(escape))
        return put_byte_escape(to, "\\x", (uint8_t)code);
    return put_byte_escape(put_byte_escape(to, "\\u", (uint8_t)(code >> 8)), "", (uint8_t)code);
}

/* True of most bytes of most text, in every kind of escaping. */
static inline bool is_plain(uint8_t byte)
{
    const uint64_t special = 1ULL << '"' | 1ULL << '&' | 1ULL << '\'' | 1ULL << '<' | 1ULL << '>';

    if (byte >= 64)
        return byte < 0x7f && byte != '\\';
    return byte >= ' ' && !(special >> byte & 1);
}

static char *put_character(char *to, enum escape escape, const uint8_t *at,
                           struct character character)
{
    if (!character.size)
        return put_byte_escape(to, is_json(escape) ? "\\\\x" : "\\x", *at);
    if (escape != ESCAPE_UTF8) {
        const char *text = replacement(escape, character.code);

        if (text)
            return put_text(to, text);
        if (is_unsafe(character.code))
            return put_unsafe(to, escape, character.code);
    }
    return mempcpy(to, at, character.size);
}

typedef int8_t sixteen_bytes __attribute__((vector_size(16)));

/* Bytes past ASCII are negative, and so count with the control codes. */
static inline sixteen_bytes unusual_bytes(const void *text, bool with_markup)
{
    sixteen_bytes bytes;

    memcpy(&bytes, text, sizeof bytes);

    sixteen_bytes unusual = (bytes < ' ') | (bytes == 0x7f) | (bytes == '\\');
    if (with_markup)
        unusual |= (bytes == '"') | ((bytes | 1) == '\'') | ((bytes | 2) == '>');
    return unusual;
}

static inline bool is_empty(sixteen_bytes mask)
{
    uint64_t halves[2];

    memcpy(halves, &mask, sizeof halves);
    return !(halves[0] | halves[1]);
}

bool is_plain_for_terminal(const char *text, size_t size)
{
    char padded[] = "                ";

    if (size < sizeof(sixteen_bytes))
        return is_empty(unusual_bytes(memcpy(padded, text, size), false));

    sixteen_bytes unusual = unusual_bytes(text + size - sizeof unusual, false);
    for (size_t i = 0; i + sizeof unusual < size; i += sizeof unusual)
        unusual |= unusual_bytes(text + i, false);
    return is_empty(unusual);
}

/* Copies a text of `piece` to twice as many bytes if all are plain, as two overlapping pieces. */
static inline __attribute__((always_inline)) bool copy_if_plain(char *to, const uint8_t *text,
                                                                size_t size, size_t piece)
{
    typedef uint64_t two_words __attribute__((vector_size(16)));
    uint64_t first = 0, last = 0;

    memcpy(&first, text, piece);
    memcpy(&last, text + size - piece, piece);
    memcpy(to, &first, piece);
    memcpy(to + size - piece, &last, piece);
    if (piece == 4)
        first = last = first | last << 32;
    return is_empty(unusual_bytes(&(two_words){first, last}, true));
}

char *put_escaped(char *to, enum escape escape, const void *text, size_t size)
{
    const uint8_t *bytes = text;
    size_t i = 0;

    for (; i + sizeof(sixteen_bytes) <= size && is_empty(unusual_bytes(bytes + i, true));
         i += sizeof(sixteen_bytes))
        to = __builtin_mempcpy(to, bytes + i, sizeof(sixteen_bytes));

    size_t left = size - i;
    if (left >= 8 ? left < sizeof(sixteen_bytes) && copy_if_plain(to, bytes + i, left, 8)
                  : left >= 4 && copy_if_plain(to, bytes + i, left, 4))
        return to + left;
    while (i < size) {
        if (is_plain(bytes[i])) {
            *to++ = (char)bytes[i++];
            continue;
        }
        struct character character = decode_utf8(bytes + i, bytes + size);
        to = put_character(to, escape, bytes + i, character);
        i += character.size ? character.size : 1;
    }
    return to;
}

void append_escaped(struct buffer *buffer, enum escape escape, const void *text, size_t size)
{
    char *to = buffer_reserve(buffer, ESCAPED_SIZE(size));

    if (to)
        buffer_advance(buffer, put_escaped(to, escape, text, size));
}

/* Spreadsheets skip leading spaces, and some take the full-width signs too. */
static bool starts_formula(const char *text, size_t size)
{
    const uint8_t *at = (const uint8_t *)text;
    const uint8_t *end = at + size;

    while (at < end && *at == ' ')
        at++;
    if (at == end)
        return false;
    uint32_t code = decode_utf8(at, end).code;
    if (code > 0xff00 && code < 0xff5f)
        code -= 0xff00 - ' ';
    return code == '=' || code == '+' || code == '-' || code == '@';
}

char *double_quotes(char *start, char *end)
{
    size_t quotes = 0;

    for (const char *at = start; at < end; at++)
        quotes += *at == '"';
    for (char *from = end, *to = end + quotes; from < to;) {
        *--to = *--from;
        if (*to == '"')
            *--to = '"';
    }
    return end + quotes;
}

char *make_csv_cell(char *start, char *end)
{
    bool formula = starts_formula(start, (size_t)(end - start));
    bool is_plain_cell = !formula;

    for (const char *at = start; at < end; at++)
        is_plain_cell &= *at != '"' && *at != ',' && *at != ';';
    if (is_plain_cell)
        return end;

    size_t size = (size_t)(double_quotes(start, end) - start);
    memmove(start + 1 + formula, start, size);
    return put_text(put_text(start, formula ? "\"'" : "\"") + size, "\"");
}

bool is_printable(const void *text, size_t size)
{
    const uint8_t *bytes = text;

    for (size_t i = 0; i < size;) {
        struct character character = decode_utf8(bytes + i, bytes + size);
        uint32_t code = character.code;

        if (!character.size || (is_unsafe(code) && code != '\n' && code != '\t' && code != '\r'))
            return false;
        i += character.size;
    }
    return true;
}

/* Takes characters while they fit in `*width`, leaves the rest of it there, and returns the size.
 */
static size_t take_columns(const char *text, size_t size, size_t *width)
{
    const uint8_t *bytes = (const uint8_t *)text;
    size_t i = 0;

    while (i < size) {
        struct character character = decode_utf8(bytes + i, bytes + size);
        int known = character.size > 1 ? wcwidth((wchar_t)character.code) : 1;
        size_t columns = known < 0 ? 1 : (size_t)known;

        if (columns > *width)
            break;
        *width -= columns;
        i += character.size ? character.size : 1;
    }
    return i;
}

size_t text_width(const char *text, size_t size)
{
    size_t left = SIZE_MAX;

    take_columns(text, size, &left);
    return SIZE_MAX - left;
}

size_t text_fit(const char *text, size_t size, size_t width)
{
    return take_columns(text, size, &width);
}
