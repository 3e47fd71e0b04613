/* The private folder in which the command's processes leave their traces and notes. */
#ifndef EVLOG_RECORD_FOLDER_H
#define EVLOG_RECORD_FOLDER_H

#include "base/buffer.h"
#include "format/record.h"

#include <sys/types.h>

struct folder {
    char *path; /* absolute */
    int fd;
    int switches_fd;
    int claim_fd;
};

/* The file for the traces that have been taken out of the folder. */
#define GATHERED_NAME "gathered.evl"

/* One process's trace. */
struct found_trace {
    char *path; /* NULL for a note that the process left by _exit() or exec */
    char *live_path;
    uint32_t pid;
    int64_t start_monotonic_ns;
    int64_t left_ns; /* the number of the note that is about it, or 0 */
    off_t size;
    bool has_ended;     /* no process writes it any more */
    bool is_unfinished; /* it is open, and not by choice: its process has crashed, or still runs */
};

/* Makes the folder, with a name that starts with `prefix`. Returns false after a reported failure.
 */
bool folder_make(struct folder *folder, const char *prefix, uint32_t groups);

/* Puts into this process's environment what makes a program record into the folder. */
bool folder_export(const struct folder *folder, const char *library);

/* Tells the processes that still run to record no more. */
void folder_stop(const struct folder *folder);

/*
 * Lists the traces, as struct found_trace, in the order of their starts. Unfinished ones come last,
 * since a file's end is what tells a later run to keep it. While the command `is_running`, the
 * newest notes are left out. Notes about no trace are removed.
 */
bool folder_find_traces(const struct folder *folder, bool is_running, struct buffer *traces);
void folder_remove_trace(const struct folder *folder, const struct found_trace *trace);
void folder_free_traces(struct buffer *traces);

/* Says which programs, of those that the processes ran, could not be recorded. */
void folder_report_unseen(const struct folder *folder, const char *already_reported);

/* With `is_kept`, leaves the files where they are. */
void folder_close(struct folder *folder, bool is_kept);

#endif
