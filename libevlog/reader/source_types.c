#include "reader/ghc/eventlog.h"

const struct source_type *const evlog_source_types[] = {&evlog_ghc_source, NULL};
