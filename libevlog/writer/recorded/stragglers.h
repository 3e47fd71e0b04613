/*
 * When a process is confined, its other threads may be in the middle of the library, on their way
 * to a system call. They have to be out of it before the filter is installed.
 */
#ifndef EVLOG_WRITER_RECORDED_STRAGGLERS_H
#define EVLOG_WRITER_RECORDED_STRAGGLERS_H

/*
 * Waits until each other thread has gone to sleep or has run for far longer than a call of the
 * library takes, but for no more than a second in all. Without /proc it can only pause.
 */
void evlog_stragglers_await(void);

#endif
