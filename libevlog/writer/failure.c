#include "writer/failure.h"

#include "writer/system.h"

#include <evlog.h>

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>

static _Thread_local struct failure mine __attribute__((tls_model("initial-exec")));

struct failure *evlog_my_failure(void)
{
    return &mine;
}

const char *evlog_error(void)
{
    return mine.text;
}

int evlog_fail_with(struct failure *failure, int error, const char *format, ...)
{
    char text[2 * 4096 + 256];
    va_list arguments;
    int saved = errno;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    errno = saved;

    for (char *at = text; *at; at++)
        if ((unsigned char)*at < ' ' || *at == 0x7f)
            *at = '?';

    /* A long path loses its middle, so that the cause at the end stays. */
    size_t size = strlen(text) + 1, half = sizeof failure->text / 2;
    if (size > sizeof failure->text) {
        memset(text + half - 3, '.', 3);
        memmove(text + half, text + size - half, half);
        size = sizeof failure->text;
    }
    memcpy(failure->text, text, size);
    return failure->error = error;
}

int evlog_fail_on(struct failure *failure, int error, const char *action, const char *path)
{
    /* Unlike strerror(), this allocates nothing. */
    return evlog_fail_with(failure, error, "cannot %s '%s': %s", action, path,
                           strerrordesc_np(-error));
}

void evlog_complain(const struct failure *failure)
{
    char line[sizeof failure->text + 16];
    int length = snprintf(line, sizeof line, "evlog: %s\n", failure->text);
    sigset_t raised, before;

    /* If stderr is a broken pipe or over the size limit, the signal must not reach the host. */
    sigemptyset(&raised);
    sigaddset(&raised, SIGPIPE);
    sigaddset(&raised, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &raised, &before);

    long result = SYSTEM(write, STDERR_FILENO, line, (size_t)length);
    if (result == -EPIPE || result == -EFBIG)
        SYSTEM(rt_sigtimedwait, &raised, NULL, &(struct timespec){0}, (size_t)(_NSIG / 8));
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}
