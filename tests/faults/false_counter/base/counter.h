/* Takes the place of the writer's own header. */
#ifndef EVLOG_WRITER_COUNTER_H
#define EVLOG_WRITER_COUNTER_H

#include <stdint.h>

uint64_t counter_read(void);

#endif
