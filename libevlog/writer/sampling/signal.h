/*
 * The signal by which samples are taken is one of the two that glibc keeps for itself. Its
 * functions refuse to block it, to wait for it or to change its action, and leave it out of a full
 * set. So a program needs no wrappers to be kept from it, and keeps every signal that it can use.
 *
 * glibc sends it to make each thread follow a setuid(). Those signals are passed on to glibc's
 * handler, which in turn ignores a timer's.
 *
 * Every call here is safe in a signal handler.
 */
#ifndef EVLOG_WRITER_SAMPLING_SIGNAL_H
#define EVLOG_WRITER_SAMPLING_SIGNAL_H

#include "base/bytes.h"

#include <evlog/recording.h>

#include <signal.h>

#define SAMPLE_SIGNAL EVLOG_RECORDING_SIGNAL

#define SIGNAL_BIT(number) ((uint64_t)1 << ((number)-1))

/* What is blocked while a sample is written: all but the signals that the writing itself may raise.
 */
#define BLOCKED_WHILE_SAMPLING (~(SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGSYS)))

static inline bool has_sample_signal(const sigset_t *set)
{
    return load64(set) & SIGNAL_BIT(SAMPLE_SIGNAL);
}

/*
 * Installs the handler, unless it is in place. glibc installs its own over it when the process
 * starts its first thread, so each new thread calls this. It needs the process's lock.
 */
bool evlog_signal_take(void);
bool evlog_signal_is_ours(void);

/* Whether a sample is waiting for the calling thread, which has this mask. */
bool evlog_signal_is_held_up(const sigset_t *mask);

/*
 * A small signal stack has no room for a second signal. Once the process is seen to have one, each
 * handler that runs on such stacks is shielded: it blocks the samples until it returns.
 */
void evlog_signal_note_stack(const stack_t *stack);
void evlog_signal_shield(int number);
void evlog_signal_shield_all(void);

/* Undoes a shield for the calling thread, which is about to exec. */
void evlog_signal_unshield_thread(void);

#endif
