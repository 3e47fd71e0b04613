/* The rules say which events of a trace are switched off. They hold no pointer, and can be copied.
 */
#ifndef EVLOG_FORMAT_RULES_H
#define EVLOG_FORMAT_RULES_H

#include "base/bytes.h"

#define MAX_RULE_BYTES 2000
#define MAX_GLOB_SIZE 255

/* All zeros keeps every event. */
struct rules {
    uint8_t is_paused;
    uint8_t log_level; /* the least enum evlog_level that is kept, or 0 for all */
    uint16_t size;

    /* Each rule is '+' or '-', a glob and a NUL. The last that matches a name decides. */
    uint8_t list[MAX_RULE_BYTES];
};

struct rule {
    bool is_on;
    struct span glob;
};

static inline struct span rules_list(const struct rules *rules)
{
    return (struct span){rules->list, rules->size < MAX_RULE_BYTES ? rules->size : MAX_RULE_BYTES};
}

/* Takes the next rule of a list, which may be any bytes. Returns false after the last. */
bool evlog_rules_next(struct cursor *list, struct rule *rule);

/*
 * Adds a rule, and takes out those that can no longer decide anything. Returns 0, -EINVAL for a
 * glob that is empty or too long, or -ENOSPC. A failure changes nothing.
 */
int evlog_rules_add(struct rules *rules, struct rule rule);

/* What the list says of a name. The pause and the level do not count here. */
bool evlog_rules_allow(const struct rules *rules, struct span name);

/* Whether any event could be off. */
bool evlog_rules_restrict(const struct rules *rules);

bool evlog_rules_equal(const struct rules *first, const struct rules *second);

/*
 * Whether the name is the glob itself, or matches it as in a shell. Unlike fnmatch(), this is safe
 * in a signal handler, and takes names for UTF-8 in any locale.
 */
bool evlog_glob_matches(struct span glob, struct span name);

#endif
