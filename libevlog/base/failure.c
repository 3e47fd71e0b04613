#include "base/failure.h"

#include "base/pages.h"
#include "base/system.h"

#include <locale.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>

int evlog_fail_with(struct failure *failure, int error, const char *format, ...)
{
    va_list arguments;
    int saved = errno;

    va_start(arguments, format);
    int length = vsnprintf(failure->text, sizeof failure->text, format, arguments);
    va_end(arguments);

    /* A long path loses its middle, so that the cause at the end stays. The stack may be small. */
    size_t size = (size_t)length + 1, half = sizeof failure->text / 2;
    char *whole = size > sizeof failure->text ? evlog_pages_new(size) : NULL;
    if (whole) {
        va_start(arguments, format);
        vsnprintf(whole, size, format, arguments);
        va_end(arguments);
        memset(failure->text + half - 3, '.', 3);
        memcpy(failure->text + half, whole + size - half, half);
        evlog_pages_free(whole, size);
    }
    for (char *at = failure->text; *at; at++)
        if ((unsigned char)*at < ' ' || *at == 0x7f)
            *at = '?';
    errno = saved;
    return failure->error = error;
}

/* Unlike strerror(), this loads no translations, and so allocates nothing. */
static const char *describe(int number)
{
#if defined __GLIBC__ && __GLIBC_MINOR__ >= 32
    return strerrordesc_np(number);
#else
    return strerror_l(number, newlocale(LC_ALL_MASK, "C", NULL)); /* which is a static object */
#endif
}

int evlog_fail_on(struct failure *failure, int error, const char *action, const char *path)
{
    return evlog_fail_with(failure, error, "cannot %s '%s': %s", action, path, describe(-error));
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
