/* The recorder's own copy of a process's names, which it reads from that process's chunks. */
#ifndef EVLOG_RECORD_NAMES_H
#define EVLOG_RECORD_NAMES_H

#include "base/buffer.h"
#include "format/live.h"

#define NAMES_IN_PAGE 1024

struct copied_name {
    struct copied_name *_Atomic next; /* in the order of their arrival */
    struct block_name name;
    uint8_t bytes[];
};

/* Starts zeroed. One thread at a time may add to it, while any number look names up. */
struct process_names {
    struct buffer chunks; /* of pointers to their headers */
    size_t chunks_read;   /* that will get no more names */
    uint32_t offset;      /* up to which the next one has been read, after its header */
    size_t bytes;
    struct copied_name *_Atomic first;
    struct copied_name *last;
    const struct copied_name *_Atomic *_Atomic pages[MAX_NAME_ID / NAMES_IN_PAGE + 1];
};

void process_names_add_chunk(struct process_names *names, const struct chunk_header *chunk);

/* Copies the names that are new. Whatever is not a sound entry is passed over. */
void process_names_read(struct process_names *names);

bool process_names_find(const struct process_names *names, uint32_t id, struct block_name *name);

void process_names_free(struct process_names *names);

#endif
