/* The switches of the traces, and from them what was off and when. */
#ifndef EVLOG_READER_INDEX_SWITCHES_H
#define EVLOG_READER_INDEX_SWITCHES_H

#include "reader/index/catalog.h"

/* Adds a switch record to its trace, unless it repeats one. */
void evlog_switches_note(struct catalog *catalog, struct trace *trace,
                         const struct switch_info *info);

/* As evlog_reader_switch(). */
bool evlog_switches_get(const struct catalog *catalog, const struct evlog_process *process,
                        size_t index, struct evlog_switch *found);

/* Fills `spans` with the struct evlog_off that lie in the context's window, by their starts. */
void evlog_switches_list_off(const struct catalog *catalog, struct context *context,
                             struct buffer *spans);

void evlog_switches_remark(struct context *context, const struct buffer *spans);

#endif
