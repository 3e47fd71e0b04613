#include "reader/filter/text_search.h"

#include "format/conversion.h"
#include "reader/filter/filter.h"
#include "reader/names.h"

typedef uint8_t sixteen_bytes __attribute__((vector_size(16)));

/* The longest stretch of a pattern that stands for itself. */
static struct span longest_word(const char *pattern)
{
    struct span longest = {0};

    for (const char *at = pattern;; at++) {
        size_t size = strcspn(at, "*?[\\");

        if (size > longest.size)
            longest = (struct span){(const uint8_t *)at, size};
        at += size;
        if (*at != '*' && *at != '?')
            return longest;
    }
}

void evlog_text_search_init(struct text_search *search, const struct filter *filter)
{
    const struct condition *conditions = BUFFER_ITEMS(&filter->conditions, struct condition);
    size_t count = BUFFER_COUNT(&filter->conditions, struct condition);
    struct span word = {0};

    for (size_t i = 0; i < count; i++) {
        const struct condition *condition = &conditions[i];

        /* With alternatives, no one word is needed. */
        if (condition->is_last && i + 1 < count)
            return;
        if (condition->property == PROPERTY_TEXT && condition->outcomes == OUTCOME_EQUAL &&
            !condition->pattern.printed && longest_word(condition->text).size > word.size)
            word = longest_word(condition->text);
    }
    if (!filter->inside.size)
        *search = (struct text_search){.word = word, .scratch = filter->scratch};
}

void evlog_text_search_free(struct text_search *search)
{
    evlog_buffer_free(&search->formats);
}

/* Unlike memmem(), it has nothing to set up, which matters as most haystacks are small. */
bool evlog_text_search_finds(const struct text_search *search, struct span bytes)
{
    const struct span word = search->word;
    size_t places = bytes.size >= word.size ? bytes.size - word.size + 1 : 0;

    for (size_t at = 0; at < places;) {
        size_t end = smaller(at + sizeof(sixteen_bytes), places);
        sixteen_bytes first, last;
        uint64_t hits[2] = {1};

        if (end - at == sizeof first) {
            memcpy(&first, bytes.data + at, sizeof first);
            memcpy(&last, bytes.data + at + word.size - 1, sizeof last);
            first = (sixteen_bytes)((first == word.data[0]) & (last == word.data[word.size - 1]));
            memcpy(hits, &first, sizeof hits);
        }
        for (; (hits[0] | hits[1]) && at < end; at++)
            if (bytes.data[at] == word.data[0] &&
                memcmp(bytes.data + at, word.data, word.size) == 0)
                return true;
        at = end;
    }
    return false;
}

/* Whether the word could run from plain text into a conversion before it or after it. */
static bool crosses_edge(struct span word, struct span plain, bool follows_one, bool precedes_one)
{
    for (size_t size = 1; size < word.size && size <= plain.size; size++)
        if ((precedes_one && memcmp(plain.data + plain.size - size, word.data, size) == 0) ||
            (follows_one && memcmp(plain.data, word.data + word.size - size, size) == 0))
            return true;
    return follows_one && precedes_one && memmem(word.data, word.size, plain.data, plain.size);
}

static bool is_made_of(struct span word, const char *characters)
{
    for (size_t i = 0; i < word.size; i++)
        if (!strchr(characters, word.data[i]))
            return false;
    return true;
}

/* Whether a conversion's text could hold the word without its payload holding it. */
static bool may_spell(struct span word, const struct conversion *conversion)
{
    const struct span null = span_of("(null)");

    /* A conversion that has no argument stands for itself. */
    if (memmem(conversion->text.data, conversion->text.size, word.data, word.size))
        return true;
    if (conversion->store == STORE_STRING || conversion->store == STORE_FORMATTED)
        return memmem(null.data, null.size, word.data, word.size) ||
               (conversion->width != CONVERSION_ABSENT && memchr(word.data, ' ', word.size));
    return conversion->letter == 'c' || is_made_of(word, "0123456789abcdefABCDEF +-.xXpPiInN(l)");
}

static enum word_place judge_format(const struct text_search *search, struct span text)
{
    struct cursor format = cursor_over(text);
    enum word_place place = WORD_IN_PAYLOADS;
    struct conversion conversion;
    struct span plain;

    for (bool follows_one = false;; follows_one = true) {
        bool precedes_one = evlog_conversion_next(&format, &plain, &conversion);

        if (evlog_text_search_finds(search, plain))
            return WORD_IN_FORMAT;
        if (crosses_edge(search->word, plain, follows_one, precedes_one) ||
            (precedes_one && may_spell(search->word, &conversion)))
            place = WORD_ANYWHERE;
        if (!precedes_one)
            return place;
    }
}

enum word_place evlog_text_search_place(struct text_search *search, const struct evlog_name *format)
{
    struct buffer *formats = &search->formats;

    if (format->index >= formats->size &&
        !evlog_buffer_extend(formats, format->index + 1 - formats->size))
        return WORD_ANYWHERE;
    if (formats->data[format->index] == WORD_NOT_JUDGED)
        formats->data[format->index] = (char)judge_format(search, name_text(format));
    return (enum word_place)formats->data[format->index];
}

bool evlog_text_search_row(struct text_search *search, const struct evlog_name *format,
                           struct span payload)
{
    if (evlog_text_search_place(search, format) == WORD_IN_PAYLOADS)
        return evlog_text_search_finds(search, payload);

    const struct evlog_event event = {.name = format,
                                      .payload = payload.data,
                                      .size = (uint32_t)payload.size,
                                      .kind = EVLOG_TEXT};
    size_t size = evlog_event_text(&event, search->scratch);

    return evlog_text_search_finds(search, (struct span){(const uint8_t *)search->scratch, size});
}
