/* The names of the groups of protocol.h, for the command line and for evlog-ctl. */
#ifndef EVLOG_RECORD_GROUPS_H
#define EVLOG_RECORD_GROUPS_H

#include <stddef.h>
#include <stdint.h>

/* It ends with a zeroed item. */
extern const struct group_name {
    const char *name;
    uint32_t groups;
} group_names[];

/* Returns 0 if the text is the name of none. */
uint32_t groups_named(const char *name, size_t length);

#endif
