/*
 * The keeper runs the collector of a linked program, on threads of that program.
 *
 * Its own thread takes a descriptor table that the host cannot reach, makes the files and starts
 * the collector's workers, which share that table. From then on it grows the pool, gives the
 * collector its tick and looks after the live file. It never waits for a write to the trace, so a
 * new thread gets its first chunk however slow the output is.
 */
#ifndef EVLOG_WRITER_KEEPER_H
#define EVLOG_WRITER_KEEPER_H

#include "writer/session.h"

extern HIDDEN const struct session_kind evlog_local_session;

/* Notes what the library's threads will need to know of the process. It runs once, at the start. */
void evlog_crew_prepare(void);

/*
 * Makes sure that a later trace can start its threads without a call of malloc(), which may be
 * what its first event has interrupted. Call it without the lock.
 */
void evlog_crew_set_stacks_aside(void);

/* The trace's path, for messages. */
const char *evlog_keeper_path(const struct keeper *keeper);

/* Whether the trace is a file, beside which children can have theirs. */
bool evlog_keeper_has_folder(const struct keeper *keeper);

/* Notes that the main thread has left by pthread_exit(). It needs the lock. */
void evlog_keeper_note_main_left(struct keeper *keeper);

/* Notes that a pause has begun or ended. It needs the lock. */
void evlog_keeper_note_pause(struct keeper *keeper);

/* Has a snapshot taken, and waits for it. It needs the lock, and lets go of it meanwhile. */
int evlog_keeper_snapshot(struct keeper *keeper, struct guard *guard, const char *path,
                          int64_t from_ns);

/*
 * Runs a function on a worker's thread, where it has the open trace's output to itself, and waits
 * for it. It needs the lock, and lets go of it meanwhile. Returns false if there is no such trace.
 */
bool evlog_session_call(struct guard *guard, void (*use)(struct output *output, void *context),
                        void *context);

#endif
