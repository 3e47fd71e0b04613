/*
 * What a thread does when its timer fires. It walks its stack and writes the sample, on a stack of
 * the library's, since the program's may be nearly full.
 *
 * A sample that lands inside an event, or that finds no room, is parked. The thread writes it
 * before its next event, with its next sample or at its end. A sample never counts as a loss.
 */
#ifndef EVLOG_WRITER_SAMPLING_SAMPLE_H
#define EVLOG_WRITER_SAMPLING_SAMPLE_H

#include <signal.h>
#include <stdint.h>

/* The CPU time between two samples. */
void evlog_sample_set_period(int64_t period_ns);

/* For the handler. The timer's value is the thread's `evlog_self`, or NULL if the keeper made it.
 */
void evlog_sample_take(const siginfo_t *info, void *context);

/* Writes the calling thread's parked sample, if it has one and can. It keeps errno. */
void evlog_sample_write_parked(void);

/* The same for a thread that is ending, which then takes no more samples and frees their memory. */
void evlog_sample_end_thread(void);

#endif
