/* What the files of this folder share. The process's lock guards it, unless a field says otherwise.
 */
#ifndef EVLOG_WRITER_KEEPER_STATE_H
#define EVLOG_WRITER_KEEPER_STATE_H

#include "collector/control.h"
#include "writer/local/draining.h"
#include "writer/local/keeper.h"
#include "writer/local/live_memory.h"

#include <pthread.h>

struct own_thread {
    struct keeper *keeper;
    pthread_t id;
    struct job *job; /* of a worker */
    bool exists;     /* and is to be joined */
};

struct crew {
    struct own_thread keeper;
    struct own_thread watcher;
    struct own_thread control;
    struct own_thread workers[MAX_WORKERS];
    unsigned worker_limit;
    unsigned worker_count;
    unsigned workers_running; /* or about to be started */
    unsigned threads_seen;    /* that have come to exist */
    bool is_watched;          /* the watcher has made the system calls of its start */
    struct condition watcher_called;
    bool is_controlling; /* the control thread is at work, or about to be */
    struct condition control_ended;
};

/* It is not on the caller's stack, which a signal handler may leave by a jump. */
struct output_call {
    void (*use)(struct output *output, void *context); /* NULL while there is no call */
    void *context;
    bool is_with_worker;
    uint64_t done_count;
};

#define KEPT_ANSWERS 64

/*
 * The calls of evlog_snapshot(), one at a time. The next need not wait for a caller to collect its
 * answer, since a signal handler may have interrupted that caller or jumped out of it.
 */
struct snapshot_call {
    uint64_t asked;
    uint64_t answered;
    int errors[KEPT_ANSWERS]; /* by the number of the call */
    int64_t from_ns;
    char path[PATH_MAX];
};

struct keeper {
    struct session *session;
    struct crew crew;
    struct bell bell; /* wakes the keeper's thread; it needs no lock */

    bool has_started; /* its thread has made the files, or has set `failure` */
    struct failure failure;
    bool trace_has_end;
    struct output_call call;
    uint64_t pause_turns; /* how often a pause has begun or ended */
    struct snapshot_call snapshot_call;

    /* These are the control thread's. */
    struct control control;
    struct draining draining;
    uint64_t draining_turns; /* `pause_turns` when that began */
    int64_t look_period_ns;

    /* These are the keeper's thread's, and the collector's. */
    struct collector *collector;
    struct bell workers_bell;
    struct bulletin bulletin;
    struct output_trace trace;
    struct output output;
    struct live_memory memory;
    struct exchange exchange;
};

/* keeper_thread.c */
void *evlog_keeper_run(void *own_thread);

/* control_thread.c */
void *evlog_control_thread_run(void *own_thread);

/* watcher.c */
void *evlog_watcher_run(void *own_thread);

/* crew.c. Call these without the lock, but for the last. */

/* Starts the keeper's thread and the watcher. Returns 0 or a negative errno. */
int evlog_crew_start(struct keeper *keeper);

/* Starts the first workers, from the keeper's thread. Returns 0 or a negative errno. */
int evlog_crew_start_workers(struct keeper *keeper);

/* Starts the control thread, from the keeper's. Returns 0 or a negative errno. */
int evlog_crew_start_control(struct keeper *keeper);

/* Starts one more, if there may be more. */
void evlog_crew_add_worker(void *keeper);

/* Waits for every thread to end. */
void evlog_crew_join(struct crew *crew);

/* What each of these threads does first. It takes the lock. */
void evlog_crew_begin_thread(struct own_thread *thread, const char *name);

/* What each does last. It lets go of the lock. */
void evlog_crew_end_thread(struct own_thread *thread);

#endif
