/*
 * A bell wakes threads that share no lock with the one that rings it, also in another process.
 * Each sleeper listens for some of 32 bits, so a ring can choose whom it wakes.
 *
 * A sleeper calls `listen`, then looks for its work, and only then calls `sleep`. A ringer makes
 * the work visible first. Whatever bytes a bell holds, the worst result is a sleep that ends too
 * early or at its timeout. Ringing is safe in a signal handler.
 */
#ifndef EVLOG_BASE_BELL_H
#define EVLOG_BASE_BELL_H

#include "base/lock.h"

#define EVERY_LISTENER UINT32_MAX

struct bell {
    _Atomic uint32_t rings;
    _Atomic uint32_t listeners;
};

/* Returns the ticket for evlog_bell_sleep(). */
uint32_t evlog_bell_listen(struct bell *bell, uint32_t bits);

/* For a listener that has found work, and is the only one with these bits. */
void evlog_bell_stop_listening(struct bell *bell, uint32_t bits);

/* Returns at once if the bell has rung since the ticket was given. It may end early. */
void evlog_bell_sleep(struct bell *bell, uint32_t ticket, uint32_t bits, int64_t timeout_ns);

/* Wakes all that listen for any of the bits. */
void evlog_bell_ring(struct bell *bell, uint32_t bits);

/* Wakes those that listen for the lowest bit. Returns false if nobody listens. */
bool evlog_bell_ring_lowest(struct bell *bell);

#endif
