/* Stacks as text, in the words of every tool. */
#ifndef EVLOG_TOOLS_STACKS_H
#define EVLOG_TOOLS_STACKS_H

#include "common/json.h"

#include <evlog/code.h>

/* What stands in the place of a function. */
#define NOT_SAMPLED "(not sampled)"
#define IN_EVLOG "(evlog)"
#define NO_STACK "(no stack)"
#define CALLERS_UNKNOWN "(callers unknown)"

/* Appends a stack of up to `most` frames, as in "malloc < parse < serve < …". It is untrusted. */
void append_stack(struct buffer *text, const struct evlog_frame *stack, size_t most);

/* The same in brief: after the first function come only named ones of the program's own code. */
void append_callers(struct buffer *text, const struct evlog_frame *frame, size_t most);

/* The functions as a list of names, innermost first. */
void json_stack(struct json *json, const char *key, const struct evlog_frame *stack);

#endif
