/* Writes spans in the JSON encoding of OpenTelemetry's ExportTraceServiceRequest. */
#ifndef EVLOG_TOOLS_CONVERT_OTLP_JSON_H
#define EVLOG_TOOLS_CONVERT_OTLP_JSON_H

#include "common/details.h"

struct span_context {
    uint64_t trace_id[2];
    uint64_t span_id; /* 0 if there is no span */
};

/* Its attributes, events and links are the members of JSON arrays, made by the calls below. */
struct otlp_span {
    const struct evlog_process *process;
    const struct evlog_name *name;
    struct span_context context;
    uint64_t parent_id; /* or 0 */
    uint64_t start_date_ns;
    uint64_t end_date_ns;
    struct buffer attributes;
    struct buffer events;
    struct buffer links;
    uint32_t dropped_events;
};

struct otlp_writer {
    struct json json;
    uint64_t batch; /* the most spans that a request has, or 0 */

    const struct evlog_process *process; /* of the open resource, or NULL */
    uint64_t spans;                      /* in the open request */
    bool wrote;
};

void otlp_add_attribute(struct otlp_span *span, const struct detail *detail);
void otlp_add_thread(struct otlp_span *span, const struct evlog_thread *thread);
void otlp_add_event(struct otlp_span *span, const struct evlog_event *event, uint64_t date_ns);
void otlp_add_link(struct otlp_span *span, const struct span_context *context);

void otlp_write_span(struct otlp_writer *writer, const struct otlp_span *span);
void otlp_finish(struct otlp_writer *writer);

#endif
