/* The failure that evlog_error() reports. */
#ifndef EVLOG_WRITER_ERROR_H
#define EVLOG_WRITER_ERROR_H

#include "base/failure.h"

/* The calling thread's own. */
struct failure *evlog_my_failure(void);

#endif
