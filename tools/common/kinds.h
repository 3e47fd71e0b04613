/* Widens --kind for a tool that needs all the events of a thing if it gets one of them. */
#ifndef EVLOG_TOOLS_KINDS_H
#define EVLOG_TOOLS_KINDS_H

#include "common/command.h"

enum wholeness {
    WHOLE_PHASES,
    WHOLE_EVERYTHING /* also tasks, locks, calls and allocations */
};

/* Sets `failed` in the command's filters if there is no memory. */
void kinds_keep_whole(struct command *command, enum wholeness wholeness);

#endif
