#include "common/stacks.h"

void append_stack(struct buffer *text, const struct evlog_frame *stack, size_t most)
{
    const struct evlog_frame *frame = stack;

    for (size_t said = 0; frame && said < most; frame = frame->caller)
        evlog_buffer_printf(text, "%s%s", said++ ? " < " : "", frame->function);
    if (frame || (stack && stack->is_cut))
        evlog_buffer_printf(text, " < %s", frame ? "…" : CALLERS_UNKNOWN);
}

void append_callers(struct buffer *text, const struct evlog_frame *frame, size_t most)
{
    if (!frame)
        evlog_buffer_printf(text, NO_STACK);
    for (size_t said = 0; frame && said < most; frame = frame->caller)
        if (!said || (frame->is_own && frame->is_named))
            evlog_buffer_printf(text, "%s%.80s", said++ ? " < " : "", frame->function);
}

void json_stack(struct json *json, const char *key, const struct evlog_frame *stack)
{
    json_begin_array(json, key);
    for (const struct evlog_frame *frame = stack; frame; frame = frame->caller)
        json_string(json, NULL, frame->function);
    if (stack && stack->is_cut)
        json_string(json, NULL, CALLERS_UNKNOWN);
    json_end_array(json);
}
