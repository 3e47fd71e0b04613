/*
 * A process's part in a recording. It publishes its rows in memory that evlog-record has given it,
 * and has no thread and no file of its own. evlog/recording.h has the calls.
 */
#ifndef EVLOG_WRITER_MEMBERSHIP_H
#define EVLOG_WRITER_MEMBERSHIP_H

#include "writer/session.h"

extern HIDDEN const struct session_kind evlog_recorded_session;

/*
 * Looks for a recorder in the environment, before the library has made any other system call.
 * Returns whether the process's events go there, which they do not if it `has_own_trace`. The
 * process may turn out to be confined.
 */
bool evlog_membership_prepare(bool has_own_trace);

/* The recorder's switches, or NULL if this process has not joined. They stay mapped for good. */
const uint32_t *evlog_membership_switches(void);

/* Says what could not be recorded, with no system call. */
void evlog_membership_leave_note(const char *unseen);

#endif
