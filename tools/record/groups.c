#include "record/groups.h"

#include "record/protocol.h"

#include <string.h>
#include <strings.h>

const struct group_name group_names[] = {
    {"locks", GROUP_LOCKS},
    {"memory", GROUP_MEMORY},
    {"files", GROUP_FILES},
    {"sockets", GROUP_SOCKETS},
    {"poll", GROUP_POLL},
    {"sleep", GROUP_SLEEP},
    {"wait", GROUP_WAIT},
    {"calls", ALL_GROUPS & ~(GROUP_LOCKS | GROUP_MEMORY)},
    {0},
};

uint32_t groups_named(const char *name, size_t length)
{
    /* The singular and the plural both do. */
    length -= length > 1 && (name[length - 1] | 0x20) == 's';
    for (const struct group_name *group = group_names; group->name; group++)
        if (strncasecmp(name, group->name, length) == 0 &&
            (!group->name[length] || strcmp(group->name + length, "s") == 0))
            return group->groups;
    return 0;
}
