/* Failures as sentences, for evlog_error(). */
#ifndef EVLOG_WRITER_FAILURE_H
#define EVLOG_WRITER_FAILURE_H

/* Small enough for the smallest stack that a thread can have. */
struct failure {
    int error; /* a negative errno, or 0 */
    char text[380];
};

/* Sets the failure and returns `error`. */
int evlog_fail_with(struct failure *failure, int error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The same, as "cannot ACTION 'PATH': what the errno means". */
int evlog_fail_on(struct failure *failure, int error, const char *action, const char *path);

/* Prints the failure as one line on stderr, for when no call can return it. */
void evlog_complain(const struct failure *failure);

#endif
