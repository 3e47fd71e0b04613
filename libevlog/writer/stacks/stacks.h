/*
 * How call stacks get into a trace. Everything here is safe in a signal handler and inside the
 * host's allocator, and leaves errno alone.
 */
#ifndef EVLOG_WRITER_STACKS_H
#define EVLOG_WRITER_STACKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Of a deeper stack, the innermost frames are kept. */
#define MAX_STACK_DEPTH 256

/*
 * Records a sample that stands for this much CPU time of the calling thread, which is not in the
 * middle of an event. The addresses are innermost first, and each lies within its instruction.
 */
void evlog_stack_sample(const uintptr_t *addresses, size_t count, bool is_complete,
                        uint64_t cpu_ns);

#endif
