/* Joins the traces of a recording into one, and gives their locks names for people. */
#ifndef EVLOG_RECORD_JOIN_H
#define EVLOG_RECORD_JOIN_H

#include "common/output.h"
#include "record/folder.h"

struct join_totals {
    uint64_t processes;
    uint64_t bytes;
    bool has_losses;
};

/*
 * With no trace in the folder, it writes one without events for the program of that name and pid.
 * Returns false after a reported failure, or with the output's `error` set.
 */
bool join_traces(const struct folder *folder, const char *program, uint32_t pid,
                 struct output *output, struct join_totals *totals);

#endif
