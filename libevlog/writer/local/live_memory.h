/*
 * The memory of a linked program's chunks: segments that are mapped from its live file, or private
 * ones where that cannot be had. Only the keeper's thread calls these, unless a comment says so.
 *
 * Someone may shorten or overwrite the file, as logrotate does. What it held is then gone, and
 * shows as a gap. Its segments are retired, a new file takes its place, and each thread takes a new
 * chunk at its next event. The same happens, with no gap, if the file is only renamed or removed.
 */
#ifndef EVLOG_WRITER_LIVE_MEMORY_H
#define EVLOG_WRITER_LIVE_MEMORY_H

#include "tracefile/live_file.h"
#include "writer/session.h"

struct live_memory {
    struct keeper *keeper;
    struct live_file file;
    uint64_t file_size;
    struct chunk *header_chunk;
    bool is_guarded;

    /*
     * A private copy of the file's first page. Emptying a file takes even such a copy away, so this
     * shows it also when the file has been filled again since, as by cp.
     */
    uint64_t *canary;
    _Atomic unsigned canary_changes; /* odd while it can be trusted */
    _Atomic bool is_damaged;
    bool has_lost_its_name;
};

/* Makes the live file and maps its first segment. Call it without the lock. */
bool evlog_live_memory_start(struct live_memory *memory, struct keeper *keeper);

/* Looks for damage, as cheaply as every tick can afford. Call it without the lock. */
void evlog_live_memory_check(struct live_memory *memory);

/* These three need the lock, and let go of it meanwhile. */
void evlog_live_memory_grow(struct live_memory *memory);
void evlog_live_memory_replace(struct live_memory *memory);
void evlog_live_memory_look_after(struct live_memory *memory);

/* For the collector's workers, which have no lock. */
bool evlog_live_memory_is_intact(struct live_memory *memory, uint32_t chunk);
void evlog_live_memory_note_bad_chunk(struct live_memory *memory, uint32_t chunk);

/*
 * Lets go of the file once the keeper has ended, and needs the lock. A chunk that a thread still
 * holds becomes private memory, since a late store may yet land there.
 */
void evlog_live_memory_let_go(struct live_memory *memory);

#endif
