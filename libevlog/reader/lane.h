/* One thread as the reader follows it: pairs its raw events, and keeps what is open on it. */
#ifndef EVLOG_READER_LANE_H
#define EVLOG_READER_LANE_H

#include "format/row.h"
#include "reader/filter.h"
#include "reader/names.h"
#include "reader/openers.h"

#include <sys/queue.h>

/* A batch is given out at this size, which keeps it in the first-level cache. */
#define BATCH_SIZE 384

/* Calls and locks that a thread has open at once. Past this, the oldest is left unfinished. */
#define MAX_ACTIVITIES 1024

/* One step may close and open every phase of its thread twice over. */
#define BATCH_CAPACITY (BATCH_SIZE + 6 * MAX_DEPTH + 4 * MAX_ACTIVITIES + 64)

/* In place of the begin time of a phase that has no duration. */
#define BEGIN_RESUMED (-1)
#define BEGIN_UNCLOSED (-2) /* resumed too, and has been marked as unclosed */

struct frame {
    const struct evlog_name *name;
    int64_t begin_ns;
    struct opener opener; /* has meaning while the thread is in view and not stopped */
};

struct lane {
    struct evlog_thread thread; /* first, so that an event's thread is its lane */
    struct frame *frames;
    uint32_t depth;
    uint32_t frame_capacity;
    struct buffer activities; /* its lock wait, holds and calls, the oldest first */

    bool visible;       /* it is within the window, and the filters want its thread */
    bool announced;     /* its EVLOG_THREAD_START is out */
    bool stopped;       /* its phases have had implied ends, and wait to be resumed */
    uint8_t next_flags; /* of an event that a tool wrote in place of an implied one */
    int64_t start_cpu_ns;
    int64_t cpu_ns; /* the last reading, or -1 */
    int64_t cpu_time_ns;
    int64_t edge_cpu_ns; /* the reading to give when the lane is next shown, or -1 */
    char name[MAX_THREAD_NAME_SIZE + 1];

    struct player *player; /* NULL for a thread of another format */
    struct lane_sieve sieve;
    TAILQ_ENTRY(lane) link;
    bool has_begins; /* in the current batch */
    struct lane *next_with_begins;
};

TAILQ_HEAD(lane_list, lane);

struct open_tasks {
    struct map slots; /* from a task's process, name and id to its slot */
    uint32_t next_to_drop;
    uint32_t loss_count;    /* in all processes */
    struct map last_losses; /* from a process to `loss_count` as it was after its last loss */
};

/* The lanes, and the batch of events that they are filling. */
struct lanes {
    struct context *context;
    struct names *names;
    const struct filter *filter;
    bool wants_cpu;
    bool wants_unfinished;
    bool window_open;
    uint64_t announced;
    struct lane_list alive;
    struct lane_list ended; /* until their last events have been used */
    size_t ended_count;     /* since the last sweep */

    struct openers openers;
    struct open_tasks tasks;
    struct lane *with_begins;

    struct evlog_event *events;
    size_t count;
    bool full; /* nothing more may go into this batch */
};

/* What a thread did, before pairing. */
struct raw_event {
    int64_t time_ns;
    enum evlog_kind kind;
    const struct evlog_name *name; /* NULL on an end of the innermost phase */
    int64_t value;
    struct span payload;
};

/* A lane that is not visible writes its events all the same, to the place of the next one. */
static inline struct evlog_event *lane_emit(struct lanes *lanes, struct lane *lane, int64_t time_ns,
                                            enum evlog_kind kind)
{
    struct evlog_event *event = &lanes->events[lanes->count];

    *event = (struct evlog_event){.time_ns = time_ns,
                                  .thread = &lane->thread,
                                  .name = lanes->names->empty,
                                  .payload = (const uint8_t *)"",
                                  .depth = (uint16_t)(lane->stopped ? 0 : lane->depth),
                                  .kind = (uint8_t)kind};
    lanes->count += lane->visible;
    return event;
}

static inline struct evlog_event *lane_emit_raw(struct lanes *lanes, struct lane *lane,
                                                const struct raw_event *raw)
{
    struct evlog_event *event = lane_emit(lanes, lane, raw->time_ns, raw->kind);

    event->name = raw->name ? raw->name : event->name;
    event->value = raw->value;
    event->payload = raw->payload.size ? raw->payload.data : event->payload;
    event->size = (uint32_t)raw->payload.size;
    return event;
}

/* Has the begins of the lane's open phases copied when the batch is over. */
static inline void lane_note_begins(struct lanes *lanes, struct lane *lane)
{
    if (lane->has_begins)
        return;
    lane->has_begins = true;
    lane->next_with_begins = lanes->with_begins;
    lanes->with_begins = lane;
}

/* The lane is silent until evlog_lane_review(). */
struct lane *evlog_lane_new(struct lanes *lanes, const struct evlog_process *process, uint32_t tid);

/* Shows or hides the lane, as the window and its name call for. Its open phases are clipped. */
void evlog_lane_review(struct lanes *lanes, struct lane *lane, int64_t time_ns);

/* Returns false if the batch, which may hold events under the old name, has to go out first. */
bool evlog_lane_rename(struct lanes *lanes, struct lane *lane, struct span name);

/* For the kinds that a program can emit. */
void evlog_lane_event(struct lanes *lanes, struct lane *lane, const struct raw_event *raw);

void evlog_lane_cpu(struct lanes *lanes, struct lane *lane, int64_t time_ns, int64_t cpu_ns);

/* Adds a frame with no event. */
bool evlog_lane_push(struct lanes *lanes, struct lane *lane, const struct evlog_name *name,
                     int64_t begin_ns);

/* Ends the phases above a depth where they are, with no duration. */
void evlog_lane_unwind(struct lanes *lanes, struct lane *lane, int64_t time_ns, uint32_t depth);

/* Stops the open phases, since events are lost from here on. */
void evlog_lane_stop(struct lanes *lanes, struct lane *lane, int64_t time_ns);

/* Stops the open phases, and reports a loss. `flags` is EVLOG_MISSING or 0. */
void evlog_lane_lose(struct lanes *lanes, struct lane *lane, int64_t time_ns, struct span why,
                     int64_t count, unsigned flags);

/* Reports that the thread's last events are missing. `flags` is for the ends of its phases. */
void evlog_lane_cut_off(struct lanes *lanes, struct lane *lane, int64_t time_ns, const char *why,
                        unsigned flags);

/* Gives implied begins to the phases from a depth on, or to all that were stopped. */
void evlog_lane_resume(struct lanes *lanes, struct lane *lane, int64_t time_ns, uint32_t depth);

/* `flags` is EVLOG_CUT_OFF, EVLOG_CLIPPED at the window's end, or 0. */
void evlog_lane_end(struct lanes *lanes, struct lane *lane, int64_t time_ns, unsigned flags);

/*
 * Call it between two batches. It copies the openers that are still needed, and frees the lanes
 * that have ended, except those with events that are held back.
 */
void evlog_lanes_sweep(struct lanes *lanes);
void evlog_lanes_free(struct lanes *lanes);

#endif
