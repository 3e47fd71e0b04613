/*
 * An input in another format than evlog's own. A source turns one file into the raw events of one
 * process. The reader does the rest: threads, pairing, the window, filters and merging.
 */
#ifndef EVLOG_READER_SOURCE_H
#define EVLOG_READER_SOURCE_H

#include "base/bytes.h"

#include <evlog/reader.h>

/* The payload is the thread's name from here on. Give it before the thread's first event. */
#define SOURCE_THREAD_NAME 64

/*
 * The real end of a phase that was set aside, or is open on another thread. The value is its
 * duration, and the payload is the tid of its begin, as a uint32_t.
 */
#define SOURCE_LATE_END 65

#define SOURCE_HEAD_SIZE 64
#define SOURCE_MESSAGE_SIZE 256

/*
 * Any kind that a program can emit, EVLOG_LOST, EVLOG_CPU, EVLOG_THREAD_END or a SOURCE_ kind.
 * A thread starts at its first event, and ends with the process unless it is ended sooner. An end
 * needs no value, and with no name it ends the innermost phase. No phase is open after a loss.
 * An end with EVLOG_IMPLIED and EVLOG_CROSSED sets its phase aside, and one with EVLOG_IMPLIED and
 * EVLOG_UNCLOSED gives it up.
 */
struct source_event {
    int64_t time_ns; /* from the process's start; one that falls is raised to the one before */
    uint32_t tid;    /* tells the threads apart */
    uint8_t kind;
    uint8_t flags;                 /* EVLOG_MISSING on a loss, EVLOG_CUT_OFF on a thread's end */
    const struct evlog_name *name; /* from evlog_source_name(), or NULL */
    int64_t value;
    struct span payload; /* up to 65,536 bytes, valid until the next event is asked for */
};

struct source {
    /* The reader sets these. */
    int fd; /* seekable, and not the source's to close; use pread */
    uint64_t size;
    struct names *names;
    struct code *code; /* makes the frames that a sample's payload points to */

    /*
     * `open` sets what it knows of pid, program, host, clock, start_date_ns, cpu_ns and status, and
     * end_ns as the time of the last event from the start. They begin as 0, "" or EVLOG_UNKNOWN.
     * Strings stay the source's. `next` may make the status worse.
     */
    struct evlog_process process;
    uint64_t bytes_read;
    void *state;

    /* Why a call failed, or else why the status is not complete. It follows the path and ": ". */
    char message[SOURCE_MESSAGE_SIZE];
};

struct source_type {
    /* `head` is the first SOURCE_HEAD_SIZE bytes of the file, or all of a shorter one. */
    bool (*recognise)(struct span head);

    /* Returns 0 or a negative errno. */
    int (*open)(struct source *source);

    /* Gives the events of all threads in time order. Returns 1, 0 at the end, or a negative errno.
     */
    int (*next)(struct source *source, struct source_event *event);

    /* Also called after a failed `open`. */
    void (*close)(struct source *source);
};

/* Ends with NULL. */
extern const struct source_type *const evlog_source_types[];

/*
 * The name with this text, up to its first NUL or 4,096 bytes, and this layout, which may be empty.
 * It lives as long as the reader. Returns NULL past the reader's memory limit: fail with -ENOMEM
 * then, and the reader words the message.
 */
const struct evlog_name *evlog_source_name(struct source *source, struct span text,
                                           struct span layout);

#endif
