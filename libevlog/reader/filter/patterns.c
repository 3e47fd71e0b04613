#include "reader/filter/patterns.h"

#include "base/quantity.h"
#include "format/row.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>

#define ELLIPSIS "\xe2\x80\xa6"
#define FAR UINT32_MAX

/* The edits between two texts, where case is free and a swap of neighbours is one. */
static unsigned edit_distance(const char *a, size_t a_size, const char *b, size_t b_size)
{
    unsigned rows[3][NEAR_TEXT_SIZE];

    for (size_t i = 0; i <= a_size; i++) {
        unsigned *row = rows[i % 3];
        const unsigned *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];

        for (size_t j = 0; j <= b_size; j++) {
            if (!i || !j) {
                row[j] = (unsigned)(i + j);
                continue;
            }
            row[j] = smaller(smaller(above[j], row[j - 1]) + 1,
                             above[j - 1] + (strncasecmp(&a[i - 1], &b[j - 1], 1) != 0));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = smaller(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_size % 3][b_size];
}

/* A few edits are closest; next comes a text that holds what was typed, or is held by it. */
static unsigned distance(const char *typed, const char *candidate)
{
    char word[NEAR_TEXT_SIZE];
    size_t size = 0, length = strlen(candidate);
    bool is_start = *typed && typed[strlen(typed) - 1] == '*';

    for (; *typed && size < sizeof word - 1; typed++)
        if (*typed != '*')
            word[size++] = *typed;
    word[size] = '\0';

    size_t allowed = size > 2 ? 1 + size / 5 : 0;
    size_t compared = is_start ? smaller(length, size) : length;
    if (size && length && compared < NEAR_TEXT_SIZE && compared <= size + allowed &&
        size <= compared + allowed) {
        unsigned edits = edit_distance(word, size, candidate, compared);

        if (edits <= allowed)
            return edits;
    }
    if ((size > 2 && strcasestr(candidate, word)) || (length > 2 && strcasestr(word, candidate)))
        return NEAR_TEXT_SIZE + (unsigned)(larger(length, size) - smaller(length, size));
    return FAR;
}

void evlog_near_consider(struct near_texts *near, const char *typed, const char *candidate)
{
    struct near_text added = {.distance = distance(typed, candidate)};
    size_t place = 0;

    if (added.distance == FAR)
        return;
    snprintf(added.text, sizeof added.text, "%s", candidate);
    for (; place < near->count && near->at[place].distance <= added.distance; place++)
        if (strcmp(near->at[place].text, added.text) == 0)
            return;
    if (place == MOST_NEAR)
        return;
    near->count += near->count < MOST_NEAR;
    memmove(&near->at[place + 1], &near->at[place], (near->count - place - 1) * sizeof added);
    near->at[place] = added;
}

struct suggestion evlog_near_suggest(const struct near_texts *near)
{
    struct suggestion suggestion = {""};
    char *to = suggestion.text;

    for (size_t i = 0; i < near->count; i++) {
        to = stpcpy(to, !i ? "; did you mean '" : i + 1 < near->count ? ", '" : " or '");
        to = stpcpy(stpcpy(to, near->at[i].text), i + 1 < near->count ? "'" : "'?");
    }
    return suggestion;
}

/* Reads hex digits, and returns 0 if there are too few. */
static unsigned hex_at(const char *text, size_t digits)
{
    char copy[5] = "";

    return strspn(text, "0123456789abcdefABCDEF") < digits
               ? 0
               : (unsigned)strtoul(memcpy(copy, text, digits), NULL, 16);
}

static char *put_utf8(char *to, unsigned code)
{
    if (code >= 0x800)
        *to++ = (char)(0xe0 | code >> 12);
    if (code >= 0x80)
        *to++ = (char)(code >= 0x800 ? 0x80 | (code >> 6 & 0x3f) : 0xc0 | code >> 6);
    *to++ = (char)(code >= 0x80 ? 0x80 | (code & 0x3f) : code);
    return to;
}

/* `to` has room for twice the text. */
static char *unescape(char *to, const char *text, bool keeps_wildcards)
{
    static const char letters[] = "nrt", meanings[] = "\n\r\t";
    char *start = to;

    for (unsigned code; to && *text;) {
        bool is_escape = *text == '\\' && text[1];

        if (strncmp(text, ELLIPSIS, strlen(ELLIPSIS)) == 0) {
            *to++ = '*';
            text += strlen(ELLIPSIS);
        } else if (is_escape && strchr(letters, text[1])) {
            *to++ = meanings[strchr(letters, text[1]) - letters];
            text += 2;
        } else if (is_escape && text[1] == 'x' && (code = hex_at(text + 2, 2))) {
            *to++ = (char)code;
            text += 4;
        } else if (is_escape && text[1] == 'u' && (code = hex_at(text + 2, 4))) {
            to = put_utf8(to, code);
            text += 6;
        } else {
            if (is_escape || (!keeps_wildcards && strchr("*?[", *text)))
                *to++ = '\\';
            text += is_escape;
            *to++ = *text++;
        }
    }
    return start;
}

void evlog_pattern_init(struct context *context, struct pattern *pattern, struct span text)
{
    const char *typed = pattern->typed = evlog_copy_text(context, text.data, text.size);

    if (!typed || (!strchr(typed, '\\') && !strstr(typed, ELLIPSIS)))
        return;
    pattern->printed = unescape(evlog_allocate(context, 2 * text.size + 1), typed, true);
    pattern->printed_plainly = unescape(evlog_allocate(context, 2 * text.size + 1), typed, false);
}

void evlog_pattern_free(struct context *context, struct pattern *pattern)
{
    evlog_release(context, pattern->typed);
    evlog_release(context, pattern->printed);
    evlog_release(context, pattern->printed_plainly);
}

static bool matches_whole(const struct pattern *pattern, const char *text)
{
    return strcmp(pattern->typed, text) == 0 || fnmatch(pattern->typed, text, 0) == 0 ||
           (pattern->printed && (fnmatch(pattern->printed, text, 0) == 0 ||
                                 fnmatch(pattern->printed_plainly, text, 0) == 0));
}

bool evlog_pattern_matches(const struct pattern *pattern, char *text, size_t size)
{
    if (matches_whole(pattern, text))
        return true;
    if (!size || text[size - 1] != '\n')
        return false;

    char *end = text + size - 1 - (size > 1 && text[size - 2] == '\r'), removed = *end;
    *end = '\0';

    bool matches = matches_whole(pattern, text);
    *end = removed;
    return matches;
}

struct span evlog_unquote(struct span text)
{
    text = evlog_trim(text);
    if (text.size >= 2 && (text.data[0] == '"' || text.data[0] == '\'') &&
        text.data[text.size - 1] == text.data[0])
        return (struct span){text.data + 1, text.size - 2};
    return text;
}

static void add_one(struct context *context, struct buffer *list, struct span text,
                    struct listed_pattern traits)
{
    struct listed_pattern *added = APPEND(context, list, struct listed_pattern);

    if (!added)
        return;
    *added = traits;
    evlog_pattern_init(context, &added->pattern, text);
}

/* A name may hold spaces and commas, so a value is taken as it stands, and as a list too. */
void evlog_patterns_add(struct context *context, struct buffer *list, struct span value)
{
    size_t first = BUFFER_COUNT(list, struct listed_pattern);
    struct span rest = evlog_unquote(value);
    const uint8_t *comma = memchr(rest.data, ',', rest.size);

    add_one(context, list, rest, (struct listed_pattern){.first = first, .is_shown = !comma});
    if (rest.size != value.size)
        add_one(context, list, value, (struct listed_pattern){.first = first});
    while (comma) {
        comma = memchr(rest.data, ',', rest.size);

        size_t size = comma ? (size_t)(comma - rest.data) : rest.size;
        struct span item = evlog_trim((struct span){rest.data, size});

        if (item.size)
            add_one(context, list, item,
                    (struct listed_pattern){.first = first, .is_part = true, .is_shown = true});
        if (comma)
            rest = (struct span){comma + 1, rest.size - size - 1};
    }
}

void evlog_patterns_free(struct context *context, struct buffer *list)
{
    for (size_t i = 0; i < BUFFER_COUNT(list, struct listed_pattern); i++)
        evlog_pattern_free(context, &BUFFER_ITEMS(list, struct listed_pattern)[i].pattern);
    evlog_release_buffer(context, list);
}

bool evlog_patterns_match(const struct buffer *list, const char *name)
{
    struct listed_pattern *all = BUFFER_ITEMS(list, struct listed_pattern);
    size_t size = strnlen(name, MAX_NAME_SIZE);
    char text[MAX_NAME_SIZE + 1];
    bool any = false;

    *put_bytes((uint8_t *)text, name, size) = '\0';
    for (size_t i = 0; i < BUFFER_COUNT(list, struct listed_pattern); i++) {
        if (evlog_pattern_matches(&all[i].pattern, text, size))
            any = all[all[i].is_part ? i : all[i].first].has_matched = true;
        else if (all[i].is_shown && !all[i].has_matched)
            evlog_near_consider(&all[i].near, all[i].pattern.typed, text);
    }
    return any;
}

void evlog_patterns_remark(struct context *context, const struct buffer *list, const char *option,
                           const char *subject)
{
    const struct listed_pattern *all = BUFFER_ITEMS(list, struct listed_pattern);

    for (size_t i = 0; i < BUFFER_COUNT(list, struct listed_pattern); i++)
        if (all[i].is_shown && !all[i].has_matched && !all[all[i].first].has_matched)
            evlog_remark(context, "--%s: no %s '%.200s'%s", option, subject, all[i].pattern.typed,
                         evlog_near_suggest(&all[i].near).text);
}
