/* Makes a name's public fields from its stored layout. */
#ifndef EVLOG_READER_NAME_FIELDS_H
#define EVLOG_READER_NAME_FIELDS_H

#include "format/layout.h"

#include <evlog/reader.h>

/* The bytes that the fields take, with their names and labels. */
size_t evlog_name_fields_size(const struct layout *layout);

/* Gives `name` its fields. `memory` is zeroed, has that size and is aligned for any struct. */
void evlog_name_fields_make(struct evlog_name *name, const struct layout *layout, void *memory);

#endif
