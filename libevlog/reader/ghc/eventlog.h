/* GHC's eventlog as a source. docs/ghc.md says what each record becomes. */
#ifndef EVLOG_READER_GHC_EVENTLOG_H
#define EVLOG_READER_GHC_EVENTLOG_H

#include "reader/source.h"

extern const struct source_type evlog_ghc_source;

#endif
