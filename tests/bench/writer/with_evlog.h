#include <evlog.h>

#include <err.h>

#define TRACE_BEGIN(id, name) evlog_begin(name)
#define TRACE_END(id, name) evlog_end(name)
#define TRACE_BYTES(id, name, data, size) evlog_emit(name, data, size)
#define TRACE_PAIR(id, name, first, second) evlog_emit(name, (uint64_t[]){first, second}, 16)
#define TRACE_TEXT evlog_printf

void tracing_start(const char *path)
{
    if (evlog_open(path, NULL))
        errx(1, "%s", evlog_error());
}

void tracing_stop(void)
{
    if (evlog_close())
        errx(1, "%s", evlog_error());
}
