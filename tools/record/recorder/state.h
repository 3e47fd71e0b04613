/* What the files of this folder share. Only the serving thread uses it, unless a field says so. */
#ifndef EVLOG_RECORD_RECORDER_STATE_H
#define EVLOG_RECORD_RECORDER_STATE_H

#include "collector/control.h"
#include "collector/handshake.h"
#include "record/groups.h"
#include "record/recorder/aliases.h"
#include "record/recorder/code_names.h"
#include "record/recorder/memory.h"
#include "record/recorder/names.h"
#include "record/recorder/recorder.h"

#include <pthread.h>

/* One program that a process runs. An exec makes another. */
struct process {
    struct process *next;
    struct recorder *recorder;
    pid_t pid;
    uint32_t run; /* as in its request */
    int pidfd;
    bool has_ended;          /* the collector has been told so */
    atomic_bool is_finished; /* a worker has written its end, and uses it no more */
    struct process_memory memory;
    struct exchange *own_exchange; /* of a stand-in, which has no such memory */
    struct process_names names;
    struct trace_aliases aliases;
    struct output_trace trace;
};

struct worker {
    struct recorder *recorder;
    pthread_t thread;
    struct job *job;
};

struct recorder {
    struct recorder_setup setup;
    struct recorder_address address;
    struct output_trace identity; /* of this process, for what all traces have in common */
    int socket;
    int events;    /* an epoll of the socket, `finish_fd` and every pidfd */
    int finish_fd; /* tells the serving thread to end */
    int tick_fd;   /* tells it that a pause has begun or ended */
    int commons_fd;
    int bulletin_fd;
    struct commons *commons;
    struct bulletin *bulletin;

    struct collector *collector;
    pthread_t server;
    bool has_server;
    struct control control;
    pthread_t controller;
    bool has_controller;
    atomic_bool is_paused;
    unsigned worker_count;
    struct worker workers[MAX_WORKERS];

    pid_t command;
    const char *program;
    struct process *processes;
    struct map pids;     /* of all processes so far */
    struct map reported; /* hashes of the reasons and programs that have been dealt with */
    struct buffer unseen;
    size_t reason_count;
    struct aliases aliases; /* belongs to whoever has the output */
    struct code_names *code_names;
};

/* control.c */

/* Tells the processes of the rules, and of the groups that follow from them. */
void control_announce(struct recorder *recorder, const struct rules *rules);

/* For the collector's `on_slow_phase`. */
void control_note_slow_phase(void *recorder, int64_t begin_ns);

/* Starts its thread, and returns 0 or an errno. */
int control_start(struct recorder *recorder);
void control_finish(struct recorder *recorder);

/* processes.c */

/* What is known of a process as it joins. */
struct arrival {
    pid_t pid;
    const char *program;
    uint64_t start_time; /* the kernel's */
    int64_t cpu_ns;
    bool has_foreign_tids;
};

/* Returns NULL, with errno set, if it cannot be recorded. */
struct process *processes_add(struct recorder *recorder, const struct arrival *arrival);

/* The latest of that pid that has not ended, or NULL. */
struct process *processes_find(const struct recorder *recorder, pid_t pid);

void processes_end(struct process *process, bool still_runs);
bool process_is_gone(const struct process *process);

/* Frees those that are finished, and reads the RSS of those that ask for it. */
void processes_look_after(struct recorder *recorder);

/* Gives a trace, with no events, to a process that has not joined. `why` may be NULL. */
void processes_stand_in(struct recorder *recorder, pid_t pid, const char *program, const char *why);

/* requests.c */

/* Deals with some of the requests that wait. Returns false if there was none. */
bool requests_serve(struct recorder *recorder);

/* Puts the reason into the trace of the process, unless the recording has it already. */
void requests_note_unseen(struct recorder *recorder, pid_t pid, const char *why);

/* The same for the reasons that processes have left in the commons. */
void requests_read_notes(struct recorder *recorder);

/* The same for a program, if the preload library cannot enter it. */
void requests_check_program(struct recorder *recorder, pid_t pid, const char *path,
                            bool is_followed);

#endif
