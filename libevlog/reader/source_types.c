#include "reader/source.h"

const struct source_type *const evlog_source_types[] = {NULL};
