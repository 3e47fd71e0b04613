/*
 * The memory in which one process publishes its events. It is sealed against shrinking, so nothing
 * that the process does can make an access fault. Only the pages that are used take any room.
 */
#ifndef EVLOG_RECORD_MEMORY_H
#define EVLOG_RECORD_MEMORY_H

#include "collector/exchange.h"

/* The first window maps 1 MiB, and each further one doubles what is mapped. */
#define MEMORY_WINDOWS 14

struct process_memory {
    int fd;
    uint64_t segments;
    struct exchange *exchange;
    uint8_t *windows[MEMORY_WINDOWS];
};

/*
 * Makes memory with no name, that nobody can resize. With `is_read_only`, nobody else can write to
 * it either. Maps its first `mapped_size` bytes. Returns NULL with errno set.
 */
void *sealed_memory_new(int *fd, uint64_t size, size_t mapped_size, bool is_read_only);

/* Returns false with errno set. Either way it is to be freed. */
bool process_memory_new(struct process_memory *memory);
void process_memory_free(struct process_memory *memory);

/* Returns NULL if there is no such chunk. */
struct chunk_header *process_memory_chunk(struct process_memory *memory, uint32_t number);

#endif
