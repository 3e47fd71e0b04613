#include "format/rules.h"

#include <errno.h>

bool evlog_rules_next(struct cursor *list, struct rule *rule)
{
    const uint8_t *end = cursor_left(list) ? memchr(list->at, 0, cursor_left(list)) : NULL;

    if (!end || end == list->at)
        return false;
    *rule = (struct rule){list->at[0] == '+', {list->at + 1, (size_t)(end - list->at) - 1}};
    list->at = end + 1;
    return true;
}

static size_t size_in_list(struct rule rule)
{
    return rule.glob.size + 2;
}

static bool overrides(struct rule later, struct rule earlier)
{
    return span_equal(later.glob, span_of("*")) || span_equal(later.glob, earlier.glob);
}

static void append(struct rules *rules, struct rule rule)
{
    uint8_t *to = rules->list + rules->size;

    to[0] = rule.is_on ? '+' : '-';
    memmove(to + 1, rule.glob.data, rule.glob.size);
    to[1 + rule.glob.size] = 0;
    rules->size += (uint16_t)size_in_list(rule);
}

int evlog_rules_add(struct rules *rules, struct rule rule)
{
    struct cursor list = cursor_over(rules_list(rules));
    size_t size = size_in_list(rule);
    struct rule earlier;

    if (!rule.glob.size || rule.glob.size > MAX_GLOB_SIZE)
        return -EINVAL;
    for (struct cursor ahead = list; evlog_rules_next(&ahead, &earlier);)
        size += overrides(rule, earlier) ? 0 : size_in_list(earlier);
    if (size > MAX_RULE_BYTES)
        return -ENOSPC;
    for (rules->size = 0; evlog_rules_next(&list, &earlier);)
        if (!overrides(rule, earlier))
            append(rules, earlier);
    if (!rule.is_on || !span_equal(rule.glob, span_of("*")))
        append(rules, rule);
    return 0;
}

bool evlog_rules_allow(const struct rules *rules, struct span name)
{
    struct cursor list = cursor_over(rules_list(rules));
    bool is_on = true;

    for (struct rule rule; evlog_rules_next(&list, &rule);)
        if (rule.is_on != is_on && evlog_glob_matches(rule.glob, name))
            is_on = rule.is_on;
    return is_on;
}

bool evlog_rules_restrict(const struct rules *rules)
{
    struct cursor list = cursor_over(rules_list(rules));

    for (struct rule rule; evlog_rules_next(&list, &rule);)
        if (!rule.is_on)
            return true;
    return rules->is_paused || rules->log_level > 1;
}

bool evlog_rules_equal(const struct rules *first, const struct rules *second)
{
    return first->is_paused == second->is_paused && first->log_level == second->log_level &&
           span_equal(rules_list(first), rules_list(second));
}

/* A character's bytes as one number, which sorts as the characters do. The text is not at its end.
 */
static uint32_t take_character(struct cursor *text)
{
    uint32_t character = *text->at++;
    bool is_lead = character >= 0xc0;

    for (int i = 0; is_lead && i < 3 && cursor_left(text) && (*text->at & 0xc0) == 0x80; i++)
        character = character << 8 | *text->at++;
    return character;
}

static bool take_if(struct cursor *text, char wanted)
{
    bool is_next = cursor_left(text) && *text->at == (uint8_t)wanted;

    text->at += is_next;
    return is_next;
}

static uint32_t take_escaped(struct cursor *glob)
{
    if (cursor_left(glob) > 1)
        take_if(glob, '\\');
    return take_character(glob);
}

/* The glob is past a '['. One that is never closed stands for itself. */
static bool take_set(struct cursor *glob, uint32_t character)
{
    struct cursor set = *glob;
    bool is_negated = take_if(&set, '!') || take_if(&set, '^'), is_member = false;

    while (cursor_left(&set)) {
        uint32_t first = take_escaped(&set), last = first;

        if (cursor_left(&set) > 1 && set.at[1] != ']' && take_if(&set, '-'))
            last = take_escaped(&set);
        is_member |= first <= character && character <= last;
        if (take_if(&set, ']')) {
            *glob = set;
            return is_member != is_negated;
        }
    }
    return character == '[';
}

static bool take_match(struct cursor *glob, uint32_t character)
{
    if (take_if(glob, '['))
        return take_set(glob, character);
    return take_if(glob, '?') || (cursor_left(glob) && take_escaped(glob) == character);
}

bool evlog_glob_matches(struct span glob, struct span name)
{
    struct cursor pattern = cursor_over(glob), text = cursor_over(name);
    struct cursor after_star = {0}, starred = {0};

    /* Only the latest star ever has to take more. */
    while (cursor_left(&text)) {
        if (take_if(&pattern, '*')) {
            after_star = pattern;
            starred = text;
        } else if (!take_match(&pattern, take_character(&text))) {
            if (!after_star.at)
                return span_equal(glob, name);
            take_character(&starred);
            pattern = after_star;
            text = starred;
        }
    }
    while (take_if(&pattern, '*'))
        continue;
    return !cursor_left(&pattern) || span_equal(glob, name);
}
