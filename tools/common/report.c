#include "common/report.h"

#include "common/escape.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#define MAX_MESSAGE 8192

static bool progress_shown;

__attribute__((format(printf, 1, 0))) static void report_list(const char *format, va_list arguments)
{
    char message[MAX_MESSAGE];
    char safe[ESCAPED_SIZE(MAX_MESSAGE)];

    vsnprintf(message, sizeof message, format, arguments);
    *put_escaped(safe, ESCAPE_TERMINAL, message, strlen(message)) = '\0';
    report_progress_end();
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, safe);
}

void report(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    report_list(format, arguments);
    va_end(arguments);
}

enum status report_failure(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    report_list(format, arguments);
    va_end(arguments);
    return STATUS_FAILED;
}

enum status report_no_memory(void)
{
    return report_failure("out of memory");
}

enum status report_usage(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    report_list(format, arguments);
    va_end(arguments);
    fprintf(stderr, "Try '%s --help'.\n", program_invocation_short_name);
    return STATUS_USAGE;
}

void report_progress(int percent)
{
    fprintf(stderr, "\r%s: reading, %d%%\033[K", program_invocation_short_name, percent);
    progress_shown = true;
}

void report_progress_end(void)
{
    if (!progress_shown)
        return;
    fputs("\r\033[K", stderr);
    progress_shown = false;
}
