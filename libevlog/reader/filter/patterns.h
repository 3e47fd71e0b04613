/* Patterns for names and texts, as people type or paste them, and what comes close to one. */
#ifndef EVLOG_READER_FILTER_PATTERNS_H
#define EVLOG_READER_FILTER_PATTERNS_H

#include "base/bytes.h"
#include "reader/context.h"

#define MOST_NEAR 3
#define NEAR_TEXT_SIZE 128

/* The texts so far that are most like one that was typed, the closest first. Starts zeroed. */
struct near_texts {
    struct near_text {
        char text[NEAR_TEXT_SIZE];
        unsigned distance;
    } at[MOST_NEAR];
    size_t count;
};

void evlog_near_consider(struct near_texts *near, const char *typed, const char *candidate);

/* Like "; did you mean 'a' or 'b'?", or empty if nothing came close. */
struct suggestion {
    char text[32 + MOST_NEAR * (NEAR_TEXT_SIZE + 8)];
};
struct suggestion evlog_near_suggest(const struct near_texts *near);

struct pattern {
    char *typed;

    /*
     * If it has what the tools print for other bytes, such as \n, or their mark for a part that is
     * left out: the shell's pattern for what it stands for, with * ? and [ as they are and as plain
     * characters. Otherwise NULL.
     */
    char *printed;
    char *printed_plainly;
};

/* Fails the context if there is no memory. */
void evlog_pattern_init(struct context *context, struct pattern *pattern, struct span text);
void evlog_pattern_free(struct context *context, struct pattern *pattern);

/* A final newline makes no difference. `text` has a NUL at `size`, and is changed meanwhile. */
bool evlog_pattern_matches(const struct pattern *pattern, char *text, size_t size);

/* One of the patterns that a filter's values give. A buffer of them is a list. */
struct listed_pattern {
    struct pattern pattern;
    size_t first;  /* of those that come from the same value */
    bool is_part;  /* of a value that has commas */
    bool is_shown; /* in a remark, if it matches nothing */
    bool has_matched;
    struct near_texts near;
};

void evlog_patterns_add(struct context *context, struct buffer *list, struct span value);
void evlog_patterns_free(struct context *context, struct buffer *list);

/* Whether any matches a name. The list notes which do, and what comes close to the others. */
bool evlog_patterns_match(const struct buffer *list, const char *name);

/* Remarks on each that has matched nothing, as "--OPTION: no SUBJECT 'TYPED'". */
void evlog_patterns_remark(struct context *context, const struct buffer *list, const char *option,
                           const char *subject);

/* Without its white space, and then without a pair of quotes around it. */
struct span evlog_unquote(struct span text);

#endif
