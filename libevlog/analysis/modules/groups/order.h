/* The orders of groups. The last two are for sorting rows. */
#ifndef EVLOG_ANALYSIS_MODULES_GROUPS_ORDER_H
#define EVLOG_ANALYSIS_MODULES_GROUPS_ORDER_H

#include <evlog/summary.h>

int evlog_groups_by_key(const struct evlog_group *a, const struct evlog_group *b);
int evlog_groups_by_key_and_time(const void *first, const void *second);
int evlog_groups_by_size(const void *first, const void *second);

#endif
