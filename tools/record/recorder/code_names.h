/*
 * Stores the names of the code that a recording refers to. Reading debug information can take
 * seconds, so a thread of its own does that, and no block ever waits for a name. Each name follows
 * the first block that needs it, and again the first in each later part of a flight recorder.
 */
#ifndef EVLOG_RECORD_CODE_NAMES_H
#define EVLOG_RECORD_CODE_NAMES_H

#include "collector/collector.h"

struct code_names;

/* Returns NULL if there is no memory. It starts its thread only once there is code to name. */
struct code_names *code_names_new(struct collector *collector, struct output *output);

/* For a caller that has the output to itself: a record has been written, or a part has begun. */
void code_names_note_record(struct code_names *names, const struct record_references *references);
void code_names_note_part(struct code_names *names);

/* Returns once the blocks so far have their names written, or after about that time. */
void code_names_await(struct code_names *names, int64_t patience_ns);

/* Once no more blocks come: writes the names that are still missing, and frees the rest. */
void code_names_finish(struct code_names *names);

#endif
