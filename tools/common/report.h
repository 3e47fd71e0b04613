/* How a tool tells its user what happened: remarks on stderr, and its exit status. */
#ifndef EVLOG_TOOLS_REPORT_H
#define EVLOG_TOOLS_REPORT_H

enum status {
    STATUS_DONE = 0,
    STATUS_FAILED = 1,
    STATUS_USAGE = 2,
    STATUS_EVENTS_MISSING = 3
};

/* Prints "TOOL: message" as one line, made safe for a terminal. */
void report(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* The same, for `return report_failure(...)`. */
enum status report_failure(const char *format, ...) __attribute__((format(printf, 1, 2)));
enum status report_no_memory(void);

/* The same, with a pointer to --help. Returns STATUS_USAGE. */
enum status report_usage(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Shows a line on a terminal until the next remark or report_progress_end(). */
void report_progress(int percent);
void report_progress_end(void);

#endif
