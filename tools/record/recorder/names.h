/* The recorder's own copy of a process's names and frames, which it reads from its chunks. */
#ifndef EVLOG_RECORD_NAMES_H
#define EVLOG_RECORD_NAMES_H

#include "base/buffer.h"
#include "format/live.h"

#define NAMES_IN_PAGE 1024
#define FRAMES_IN_PAGE 2048

struct copied_name {
    struct copied_name *_Atomic next; /* in the order of their arrival */
    struct block_name name;
    uint8_t bytes[];
};

/* It never changes once it is known. */
struct copied_frame {
    struct frame_entry entry;
    atomic_bool is_known;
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
    struct copied_frame *_Atomic frame_pages[MAX_PROCESS_FRAME_ID / FRAMES_IN_PAGE + 1];
};

void process_names_add_chunk(struct process_names *names, const struct chunk_header *chunk);

/* Copies the names that are new. Whatever is not a sound entry is passed over. */
void process_names_read(struct process_names *names);

bool process_names_find(const struct process_names *names, uint32_t id, struct block_name *name);
bool process_names_find_frame(const struct process_names *names, uint32_t id,
                              struct frame_entry *frame);

void process_names_free(struct process_names *names);

#endif
