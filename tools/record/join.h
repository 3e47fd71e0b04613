/*
 * Joins the traces of a recording into one.
 *
 * A process that ends by _exit() or exec leaves a live file far larger than its trace. So that a
 * build of many thousands cannot fill the disk, ended ones are gathered into one file as it runs.
 */
#ifndef EVLOG_RECORD_JOIN_H
#define EVLOG_RECORD_JOIN_H

#include "record/copier.h"

struct join {
    const struct folder *folder;
    struct copier copier;
    struct output gathered; /* takes nothing more once it has an `error` */
    off_t gathered_size;
    struct map pids; /* of the traces so far */
};

/* Returns false after a reported failure. Either way, it is to be closed. */
bool join_open(struct join *join, const struct folder *folder);
void join_close(struct join *join);

/* For now and then while the command runs. What it cannot gather is left for the end. */
void join_gather(struct join *join);

/*
 * With no trace in the folder, it writes one without events for the program of that name and pid.
 * Returns false after a reported failure, or with the output's `error` set.
 */
bool join_finish(struct join *join, const char *program, uint32_t pid, struct output *output);

#endif
