#include "analysis/figures/labels.h"

#include "analysis/events.h"

#include <inttypes.h>
#include <stdio.h>

/* The fields of a larger payload are not kept. */
#define MAX_COPIED_PAYLOAD 8192

double evlog_widen_float(double value)
{
    char text[EVLOG_NUMBER_TEXT];

    for (int digits = 6; digits <= 9; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtof(text, NULL) == (float)value)
            return strtod(text, NULL);
    }
    return value;
}

/* Appends what is no array, and returns whether that is also its JSON. */
static bool append_scalar(struct buffer *text, const struct evlog_value *value)
{
    struct evlog_number number = number_of_value(value);
    char digits[EVLOG_NUMBER_TEXT];

    if (value->label) {
        evlog_buffer_printf(text, "%s", value->label);
    } else if (value->type == EVLOG_FIELD_CHARS) {
        buffer_append(text, value->bytes, value->size);
    } else if (value->type == EVLOG_FIELD_BYTES) {
        for (size_t i = 0; i < value->size; i++)
            evlog_buffer_printf(text, "%02x", value->bytes[i]);
    } else if (value->type == EVLOG_FIELD_POINTER) {
        evlog_buffer_printf(text, "0x%" PRIx64, value->unsigned_value);
    } else if (!isfinite(number.value)) {
        evlog_buffer_printf(text, "%s",
                            isnan(number.value) ? "nan"
                            : number.value < 0  ? "-inf"
                                                : "inf");
    } else {
        if (value->is_single)
            number.value = evlog_widen_float(number.value);
        evlog_buffer_printf(text, "%s",
                            value->type != EVLOG_FIELD_BOOL ? evlog_number_text(&number, digits)
                            : number.low                    ? "true"
                                                            : "false");
        return true;
    }
    return false;
}

/* NOLINTNEXTLINE(misc-no-recursion): an array has at most EVLOG_MAX_DIMENSIONS */
static bool append_value(struct buffer *text, const struct evlog_value *value)
{
    struct evlog_value element;
    bool is_json = true;

    if (value->type != EVLOG_FIELD_ARRAY)
        return append_scalar(text, value);
    buffer_append(text, "[", 1);
    for (size_t i = 0; evlog_value_element(value, i, &element); i++) {
        buffer_append(text, ",", i > 0);
        is_json &= append_value(text, &element);
    }
    buffer_append(text, "]", 1);
    return is_json;
}

struct evlog_label evlog_label_of(struct analysis_context *context, const char *name,
                                  const struct evlog_value *value)
{
    struct evlog_label label = {name, "", EVLOG_LABEL_NONE};
    struct buffer text = {0};

    if (!value)
        return label;
    label.type = append_value(&text, value) ? EVLOG_LABEL_LITERAL : EVLOG_LABEL_STRING;
    require(context, !text.failed);

    const char *kept = evlog_keep_text(context, text.data, text.size);

    label.text = kept ? kept : "";
    evlog_buffer_free(&text);
    return label;
}

static uint16_t copied_size(const struct evlog_event *event)
{
    return evlog_event_has_fields(event) && event->size <= MAX_COPIED_PAYLOAD
               ? (uint16_t)event->size
               : 0;
}

bool evlog_phase_copy(struct phase_copy *copy, const struct evlog_thread_summary *thread,
                      const struct evlog_event *end)
{
    const struct evlog_event *begin = end->opener;
    uint16_t begin_size = copied_size(begin), end_size = copied_size(end);

    free(copy->payloads);
    *copy = (struct phase_copy){
        .thread = thread,
        .names = {begin->name, end->name},
        .is_cut = is_cut(end),
        .start_ns = start_of(end),
        .duration_ns = end->value,
    };
    if (!begin_size && !end_size)
        return true;
    if (!(copy->payloads = malloc((size_t)begin_size + end_size)))
        return false;
    if ((copy->sizes[0] = begin_size))
        memcpy(copy->payloads, begin->payload, begin_size);
    if ((copy->sizes[1] = end_size))
        memcpy(copy->payloads + begin_size, end->payload, end_size);
    return true;
}

const struct evlog_event *evlog_phase_events(const struct phase_copy *copy,
                                             struct evlog_event events[2])
{
    events[0] = (struct evlog_event){.kind = EVLOG_BEGIN,
                                     .name = copy->names[0],
                                     .payload = copy->payloads,
                                     .size = copy->sizes[0]};
    events[1] =
        (struct evlog_event){.kind = EVLOG_END,
                             .name = copy->names[1],
                             .payload = copy->payloads ? copy->payloads + copy->sizes[0] : NULL,
                             .size = copy->sizes[1],
                             .opener = &events[0]};
    return &events[1];
}
