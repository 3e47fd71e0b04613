/* Puts records at the end of an output's current file. It is private to this folder. */
#ifndef EVLOG_TRACEFILE_APPEND_H
#define EVLOG_TRACEFILE_APPEND_H

#include "tracefile/output.h"

/* Makes `place.fd`, which has `size` bytes, the current file. */
void evlog_append_adopt(struct output *output, uint64_t size);

/*
 * Appends bytes whole or not at all, and only if `reserve` more would fit. Returns -ESTALE, with
 * nothing written, if someone has changed the file's size meanwhile.
 */
int evlog_append_bytes(struct output *output, struct span bytes, size_t reserve);

/* Writes to a file that is not the current one. */
int evlog_append_elsewhere(struct output *output, int fd, struct span bytes);

/* Cuts the file to `size`, and gives back the room that was taken ahead. It never lengthens it. */
bool evlog_append_cut(struct output *output, uint64_t size);

/* Fills in a trace's end record, or with ENDING_NONE its start record. */
void evlog_append_describe(const struct output *output, const struct output_trace *trace,
                           enum trace_ending ending, struct record *record);

void evlog_append_describe_switch(const struct output_trace *trace, const struct rules *rules,
                                  int64_t time_ns, struct record *record);

int evlog_append_header(struct output *output, const struct record *record, size_t reserve);

/* Ends the current part of each open trace. `number` is the one in the file's new name, or 0. */
int evlog_append_part_ends(struct output *output, uint64_t number);

/* Appends each trace's rules, and the records that the caller wants in every part. */
void evlog_append_repeated(struct output *output);

#endif
