/*
 * Rules text rows out before they become events, when every condition that could let them through
 * needs one word in their text. Most formats can have the word only within a string argument, so
 * searching their payloads settles it, and nothing has to be formatted.
 */
#ifndef EVLOG_READER_FILTER_TEXT_SEARCH_H
#define EVLOG_READER_FILTER_TEXT_SEARCH_H

#include "base/bytes.h"
#include "reader/context.h"

struct filter;

/* Starts zeroed, and then rules nothing out. */
struct text_search {
    struct span word;
    char *scratch;         /* the filter's */
    struct buffer formats; /* by a name's index: enum word_place */
};

/* Where the word can be in the texts of one format. */
enum word_place {
    WORD_NOT_JUDGED,
    WORD_IN_FORMAT,   /* so every text has it */
    WORD_IN_PAYLOADS, /* only whole within a string argument */
    WORD_ANYWHERE     /* also in a number, or across the edge of an argument */
};

void evlog_text_search_init(struct text_search *search, const struct filter *filter);
void evlog_text_search_free(struct text_search *search);

enum word_place evlog_text_search_place(struct text_search *search,
                                        const struct evlog_name *format);

bool evlog_text_search_finds(const struct text_search *search, struct span bytes);

/* Whether the text of this row may have the word. */
bool evlog_text_search_row(struct text_search *search, const struct evlog_name *format,
                           struct span payload);

#endif
