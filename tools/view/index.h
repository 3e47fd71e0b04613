/*
 * What the server knows of its inputs. It reads them once, or follows them, and makes the
 * tiles and the summary. Requests use what there is so far, between index_lock() and
 * index_unlock().
 */
#ifndef EVLOG_VIEW_INDEX_H
#define EVLOG_VIEW_INDEX_H

#include "common/input.h"
#include "summary/html/data.h"
#include "summary/html/note.h"
#include "view/tiles.h"

#include <pthread.h>
#include <stdatomic.h>

#define MAX_NOTE_SIZE 4000
#define MAX_ERROR_SIZE 1024
#define MAX_BANDS (MAX_LANES + MAX_SERIES)

struct index {
    /* These do not change. */
    const struct command *command;
    bool follows; /* some input was still being written at the start */
    pthread_t thread;
    bool has_thread;

    /* The reading thread's, but for cursors over the reader. */
    struct input input;

    _Atomic uint64_t events_read; /* by all builders */

    /* A thread holds the first while it waits for the second, so that none is passed over. */
    pthread_mutex_t queue;
    pthread_mutex_t lock;
    pthread_cond_t finished; /* goes with `is_done` */

    /* The lock guards the rest. */
    struct zoom zoom;
    struct tiles tiles;
    struct map latest_tenant; /* from a process and a tid to 1 more than its place in `tenants` */
    struct buffer tenants;    /* which thread had which lane from when */
    struct evlog_overview overview;
    char program[256];
    int64_t reached_ns; /* the reading has come about this far */
    bool is_caught_up;  /* with the writers that it follows */
    uint32_t attempt;   /* counts the times that it has begun anew, with other bands */
    bool is_done;
    bool is_stopping;
    struct buffer report; /* once it is done: members of the page's data */
    char error[MAX_ERROR_SIZE];
};

/* Opens the inputs. After a failure there is nothing to close. */
enum status index_open(struct index *index, const struct command *command);

/* Starts to read them. */
enum status index_start(struct index *index);
void index_close(struct index *index);

void index_lock(struct index *index);
void index_unlock(struct index *index);

/* In reading.c: the body of the thread that index_start() starts. */
void *read_inputs(void *index);

/* With the lock: forgets the bands and the tiles. */
void index_empty(struct index *index);

/* With the lock: notes that a thread has a lane from this, its first event. */
void index_add_tenant(struct index *index, const struct evlog_event *event, uint32_t lane);

/* With the lock: the number of the lane that a thread has at a time, or -1. */
int64_t index_find_lane(const struct index *index, uint32_t process, uint32_t tid, int64_t time_ns);

/*
 * With the lock: gives an empty zoom the index's bands. They hold what is known of the query's
 * time, unless `wanted`, if it is not NULL, has a 0 for them. Each of `coarsest`, if that is not
 * NULL, is set to the result of tiles_load().
 */
void index_load(struct index *index, struct tile_query *query, const uint8_t *wanted,
                int64_t *coarsest);

/* The grain at which a time is drawn in that many pixels. */
struct grain grain_for(int64_t length_ns, int64_t pixels);

/* The options for an analysis whose figures go to the page. */
extern const struct evlog_summary_options page_analysis;

/* Finishes an analysis and writes its report. The zoom may be NULL. */
void write_analysis(struct json *json, const struct command *command,
                    const struct evlog_reader *reader, struct evlog_analysis *analysis,
                    const struct zoom *zoom);

#endif
