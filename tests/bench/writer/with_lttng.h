/* The session is the script's to start and stop. */
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "lttng_points.h"

#define TRACE_BEGIN(id, name) lttng_ust_tracepoint(bench, begin, id)
#define TRACE_END(id, name) lttng_ust_tracepoint(bench, end, id)
#define TRACE_BYTES(id, name, data, size) lttng_ust_tracepoint(bench, bytes, id, data, size)
#define TRACE_PAIR(id, name, first, second) lttng_ust_tracepoint(bench, pair, first, second)

void tracing_start(const char *path)
{
    (void)path;
}

void tracing_stop(void)
{
}
