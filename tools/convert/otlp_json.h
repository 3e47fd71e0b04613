/* Writes spans in the JSON encoding of OpenTelemetry's ExportTraceServiceRequest. */
#ifndef EVLOG_TOOLS_CONVERT_OTLP_JSON_H
#define EVLOG_TOOLS_CONVERT_OTLP_JSON_H

#include "common/details.h"

struct span_context {
    uint64_t trace_id[2];
    uint64_t span_id; /* 0 if there is no span */
};

struct otlp_span {
    const struct evlog_process *process;
    const struct evlog_name *name;
    struct span_context context;
    uint64_t parent_id; /* or 0 */
    uint64_t start_date_ns;
    uint64_t end_date_ns;
    uint32_t tid;
    const char *thread_name;
};

/* A task's begin, step or end. */
struct otlp_step {
    uint64_t date_ns;
    const char *thread_name;
    uint32_t tid;
    uint8_t kind;
    struct span_context phase; /* that it happened in */
};

struct otlp_writer {
    struct json json;
    uint64_t batch;      /* the most spans that a request has, or 0 */
    bool is_one_request; /* however large it gets */

    const struct evlog_process *process; /* of the open resource, or NULL */
    uint64_t spans;                      /* in the open request */
    size_t request_size;                 /* of its whole spans, with what stands between them */
    size_t span_start;                   /* in the buffer, which is not drained within a span */
    uint32_t dropped_attributes;         /* of the open span */
    uint64_t requests;
};

/* A span is written as its begin, any attributes of its own, and its end. */
void otlp_begin_span(struct otlp_writer *writer, const struct otlp_span *span);
void otlp_add_attribute(struct otlp_writer *writer, const struct detail *detail);
void otlp_end_span(struct otlp_writer *writer, const struct otlp_step *steps, size_t count,
                   uint32_t dropped_steps);

void otlp_finish(struct otlp_writer *writer);

#endif
