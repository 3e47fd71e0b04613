/* Tells what a file is by its content. */
#ifndef EVLOG_READER_INDEX_RECOGNISE_H
#define EVLOG_READER_INDEX_RECOGNISE_H

#include "reader/index/file.h"
#include "reader/source.h"

/*
 * Sets `type` for another format, or else `record` to the first sound header of a trace. Fails,
 * saying what the file is, if it is neither.
 */
int evlog_recognise(struct context *context, struct header_cache *cache, struct file *file,
                    const struct source_type **type, struct record *record);

/* The first sound header, which damage may have moved some way into the file. */
bool evlog_first_record(struct header_cache *cache, const struct file *file, struct record *record);

#endif
