/* The running program that is to be controlled: how to find it, and how to ask it something. */
#ifndef EVLOG_CTL_TARGET_H
#define EVLOG_CTL_TARGET_H

#include "common/report.h"
#include "tracefile/control_area.h"

struct target {
    const char *label;    /* as the user named it */
    char trace[PATH_MAX]; /* empty until the program has said where that is, if it has to */
    bool is_recording;
    struct control_area area;
    struct control_reply reply; /* the latest */
};

/* All of these report their failures. */

/* `name` is the path of a trace or a pid. The target needs its close also if this fails. */
enum status target_open(struct target *target, const char *name);
void target_close(struct target *target);

/* Returns once the program has obeyed. `text` may be NULL. */
enum status target_ask(struct target *target, enum control_command command, uint64_t number,
                       const char *text);

#endif
