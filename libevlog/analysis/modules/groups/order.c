#include "analysis/modules/groups/order.h"

#include "analysis/figures/number.h"
#include "analysis/figures/rows.h"

/* Numbers come by size, and a missing key last. The labels of a group end with a NULL name. */
static int key_order(const struct evlog_label *a, const struct evlog_label *b)
{
    if (!a || !b)
        return !a - !b;
    for (; a->name; a++, b++) {
        int order = larger_first(a->type, b->type);

        if (!order && a->type == EVLOG_LABEL_LITERAL)
            order = (strtod(a->text, NULL) > strtod(b->text, NULL)) -
                    (strtod(a->text, NULL) < strtod(b->text, NULL));
        if (order || (order = strcmp(a->text, b->text)))
            return order;
    }
    return 0;
}

int evlog_groups_by_key(const struct evlog_group *a, const struct evlog_group *b)
{
    int order = evlog_name_order(a->name, b->name);

    return order                ? order
           : a->kind != b->kind ? (int)a->kind - (int)b->kind
                                : key_order(a->key, b->key);
}

int evlog_groups_by_key_and_time(const void *first, const void *second)
{
    const struct evlog_group *a = first, *b = second;
    int order = evlog_groups_by_key(a, b);

    return order ? order : larger_first(b->start_ns, a->start_ns);
}

/* Durations come first, then other values, and then what is only counted. The rest comes last. */
int evlog_groups_by_size(const void *first, const void *second)
{
    const struct evlog_group *a = first, *b = second;

    if (!a->key != !b->key || a->is_duration != b->is_duration)
        return !a->key != !b->key ? !a->key - !b->key : b->is_duration - a->is_duration;
    if (number_is_known(&a->sum) != number_is_known(&b->sum))
        return number_is_known(&b->sum) - number_is_known(&a->sum);

    int order = number_is_less(&a->sum, &b->sum) - number_is_less(&b->sum, &a->sum);

    if (!order)
        order = larger_first((int64_t)a->count, (int64_t)b->count);
    return order ? order : evlog_groups_by_key_and_time(a, b);
}
