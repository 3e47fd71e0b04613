/*
 * The file that a forked child will trace to, for a child that may be unable to make one by the
 * time of its first event.
 *
 * A child of root may give up its rights, so its files are made at the fork. A child of a process
 * that has given them up already shares its parent's file. Either way, the descriptors wait in the
 * host's table, where the host may close them, until the writer's thread takes them.
 */
#ifndef EVLOG_TRACEFILE_RESERVATION_H
#define EVLOG_TRACEFILE_RESERVATION_H

#include "tracefile/claim.h"

/* Whether the process is root, can become root, or can change its user or its root folder. */
bool evlog_is_privileged(void);

/* Sets the path beside which files are reserved. It comes before the calls below. */
void evlog_reservation_locate(const char *pattern);

/* Whether the calling thread could create files there. */
bool evlog_reservation_can_create(void);

/* Creates this process's files, in `folder`, which it closes, or by their path if that is -1. */
void evlog_reservation_make(int folder);

/* Reserves a file that others write to as well. It takes over `fd`, whose path is `path`. */
void evlog_reservation_share(int fd, const char *path);

/* Makes the file that is reserved a shared one, before a fork. Returns false if there is none. */
bool evlog_reservation_offer(void);

/* In a new child: keeps the parent's reserved file if it was `offered`, and closes all else. */
void evlog_reservation_inherit(bool offered);

/* Lets the writer's thread start with the descriptors, unless the host has closed them. */
void evlog_reservation_prepare(void);

/* For that thread. Returns false if nothing is reserved. */
bool evlog_reservation_take(struct place *place);

/* Closes the host's descriptors, and removes the files if they are unused and it can. */
void evlog_reservation_drop(void);

#endif
