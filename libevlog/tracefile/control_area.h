/*
 * Where evlog-ctl and the writer of a trace talk to each other: some bytes in the first chunk of a
 * live file, or in the control file of a recording. The file's permissions say who may do so.
 *
 * A controller takes the file's turn, writes a request, rings the bell and waits for the reply with
 * its serial number. Both are read and written by system calls and carry a checksum, and only the
 * kernel touches the bell. So no bytes in the file, and no change of its size, can harm either
 * side.
 */
#ifndef EVLOG_TRACEFILE_CONTROL_AREA_H
#define EVLOG_TRACEFILE_CONTROL_AREA_H

#include "format/rules.h"

#include <limits.h>

/* Ends the name of a recording's control file, which is beside its trace. */
#define CONTROL_SUFFIX ".ctl"

#define CONTROL_OFFSET 8192
#define CONTROL_END 24576

enum control_command {
    CONTROL_STATUS = 1, /* flushes first; the number is 1 if a snapshot is to follow */
    CONTROL_NAMES,      /* the number is 0, or the `next_names` of the reply before */
    CONTROL_ENABLE,     /* the text is the glob, as for the next one */
    CONTROL_DISABLE,
    CONTROL_LOG_LEVEL, /* the number is the level */
    CONTROL_PAUSE,
    CONTROL_RESUME
};

struct control_head {
    uint32_t checksum; /* of all that follows it in the message */
    uint32_t version;
    uint64_t serial; /* a controller's random number, which the reply repeats */
};

struct control_request {
    struct control_head head;
    uint64_t command;
    uint64_t number;
    char text[MAX_GLOB_SIZE + 1];
};

/* Since the trace was opened, over all its processes. */
struct control_totals {
    uint64_t events;
    uint64_t bytes;
    uint64_t lost;
    uint64_t processes; /* that are being traced now */
};

struct control_reply {
    struct control_head head;
    int32_t error; /* 0 or a negative errno */
    uint32_t pid;
    int64_t start_ns; /* of the writer's CLOCK_MONOTONIC */
    int64_t now_ns;
    struct control_totals totals;
    uint64_t snapshots;     /* that snapshot-on has taken */
    int32_t snapshot_error; /* of its latest try */
    int32_t write_error;    /* of the first write to the trace that failed */
    uint64_t next_names;    /* 0 after the last */
    struct rules rules;
    char groups[256];          /* of a recording, as a list of rules */
    char text[PATH_MAX + 512]; /* the trace's path; for CONTROL_NAMES, names that each end in NUL */
};

/* Each side has one. */
struct control_area {
    int fd;         /* -1 if there is no file, and then the bell rings only within this process */
    uint8_t *pages; /* keep their address from one file to the next */
};

/* Returns false if there is no memory. */
bool evlog_control_area_init(struct control_area *area);

/* Takes over the descriptor, which may be -1, and closes the one before. */
void evlog_control_area_use(struct control_area *area, int fd);

/* Lets go of the file and of the pages. Nobody may ring any more. */
void evlog_control_area_free(struct control_area *area);

/* Take the ticket, look for work, and only then sleep. The sleep may end early. */
uint32_t evlog_control_area_ticket(const struct control_area *area);
void evlog_control_area_sleep(const struct control_area *area, uint32_t ticket, int64_t timeout_ns);

/* It needs no descriptor, and is safe in a signal handler. */
void evlog_control_area_ring(const struct control_area *area);

/* These fill in the rest of the head, and ring. They return 0 or a negative errno. */
int evlog_control_put_request(const struct control_area *area, struct control_request *request);
int evlog_control_put_reply(const struct control_area *area, struct control_reply *reply);

/* These return false unless the area holds a sound message. */
bool evlog_control_get_request(const struct control_area *area, struct control_request *request);
bool evlog_control_get_reply(const struct control_area *area, struct control_reply *reply);

#endif
