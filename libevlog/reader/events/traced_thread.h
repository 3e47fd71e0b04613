/* One thread as the reader follows it: pairs its raw events, and keeps what is open on it. */
#ifndef EVLOG_READER_EVENTS_TRACED_THREAD_H
#define EVLOG_READER_EVENTS_TRACED_THREAD_H

#include "base/list.h"
#include "format/row.h"
#include "reader/events/openers.h"
#include "reader/filter/filter.h"
#include "reader/names.h"

/* A batch is given out at this size, which keeps it in the first-level cache. */
#define BATCH_SIZE 384

/* Calls and locks that a thread has open at once. Past this, the oldest is left unfinished. */
#define MAX_ACTIVITIES 1024

/* One step may close and open every phase of its thread twice over, and each activity once. */
#define BATCH_CAPACITY (BATCH_SIZE + 6 * MAX_DEPTH + 2 * MAX_ACTIVITIES + 64)

/* In place of the begin time of a phase that has no duration. */
#define BEGIN_RESUMED (-1)
#define BEGIN_UNCLOSED (-2) /* resumed too, and has been marked as unclosed */

struct frame {
    const struct evlog_name *name;
    int64_t begin_ns;
    int64_t crossed_mark; /* `begin_ns` + 1 if another thread seems to have ended this scope */
    struct opener opener; /* has meaning while the thread is in view and not stopped */
};

struct traced_thread {
    struct evlog_thread info; /* first, so that an event's `thread` points to this struct */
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
    int64_t core_wait_ns; /* the last reading, or 0 */
    int64_t edge_cpu_ns;  /* the reading to give when the thread is next shown, or -1 */
    char name[MAX_THREAD_NAME_SIZE + 1];

    struct stream_reader *reader; /* NULL for a thread of another format */
    struct thread_selection selection;
    TAILQ_ENTRY(traced_thread) link;
    bool has_begins; /* in the current batch */
    struct traced_thread *next_with_begins;
};

TAILQ_HEAD(thread_list, traced_thread);

struct open_tasks {
    struct map slots; /* from a task's process, name and id to its slot */
    uint32_t next_to_drop;
    uint32_t loss_count;    /* in all processes */
    struct map last_losses; /* from a process to `loss_count` as it was after its last loss */
};

/* The threads, and the batch of events that they are filling. */
struct batch {
    struct context *context;
    struct names *names;
    const struct filter *filter;
    bool wants_cpu;
    bool wants_unfinished;
    bool window_open;
    int64_t from_ns;              /* where the window starts, or 0 */
    struct map unseen;            /* from the index of a reason to how often it has been met */
    struct buffer unseen_reasons; /* of const struct evlog_name *, in the order first met */
    struct map placed_names; /* from an opener's text and a closer's place to the name of both */
    uint64_t announced;
    struct thread_list alive;
    struct thread_list ended; /* until their last events have been used */
    size_t ended_count;       /* since the last sweep */

    struct openers openers;
    struct open_tasks tasks;
    struct traced_thread *with_begins;

    struct evlog_event *events;
    int64_t cpu_words[BATCH_SIZE][2]; /* the payloads of the readings among them */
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

/* Adds an event. That of a thread out of view is written but not counted, and so is overwritten. */
static inline struct evlog_event *batch_add(struct batch *batch, struct traced_thread *thread,
                                            int64_t time_ns, enum evlog_kind kind)
{
    struct evlog_event *event = &batch->events[batch->count];

    *event = (struct evlog_event){.time_ns = time_ns,
                                  .thread = &thread->info,
                                  .name = batch->names->empty,
                                  .payload = (const uint8_t *)"",
                                  .depth = (uint16_t)(thread->stopped ? 0 : thread->depth),
                                  .kind = (uint8_t)kind};
    batch->count += thread->visible;
    return event;
}

static inline struct evlog_event *batch_add_raw(struct batch *batch, struct traced_thread *thread,
                                                const struct raw_event *raw)
{
    struct evlog_event *event = batch_add(batch, thread, raw->time_ns, raw->kind);

    event->name = raw->name ? raw->name : event->name;
    event->value = raw->value;
    event->payload = raw->payload.size ? raw->payload.data : event->payload;
    event->size = (uint32_t)raw->payload.size;
    return event;
}

/* Notes that the thread may have open begins in this batch, which must be copied after it. */
static inline void batch_note_begins(struct batch *batch, struct traced_thread *thread)
{
    if (thread->has_begins)
        return;
    thread->has_begins = true;
    thread->next_with_begins = batch->with_begins;
    batch->with_begins = thread;
}

/* The thread gives no events until evlog_traced_review() brings it into view. */
struct traced_thread *evlog_traced_new(struct batch *batch, const struct evlog_process *process,
                                       uint32_t tid);

/* Shows or hides the thread, as the window and its name call for. Its open phases are clipped. */
void evlog_traced_review(struct batch *batch, struct traced_thread *thread, int64_t time_ns);

/* Returns false if the batch, which may hold events under the old name, has to go out first. */
bool evlog_traced_rename(struct batch *batch, struct traced_thread *thread, struct span name);

/* For the kinds that a program can emit. */
void evlog_traced_event(struct batch *batch, struct traced_thread *thread,
                        const struct raw_event *raw);

/*
 * Notes that another thread has ended a scope of this one. If that is still open here, it will not
 * count as unclosed. It is known only by its name and by about when it began.
 */
void evlog_traced_set_aside(struct traced_thread *thread, const struct evlog_name *name,
                            int64_t end_ns, int64_t duration_ns);

/* Gives the real end of a scope that did not nest. The value is its duration. */
void evlog_traced_late_end(struct batch *batch, struct traced_thread *thread,
                           const struct raw_event *raw);

/* `core_wait_ns` is how long the thread has waited for a core in all, or 0 if not known. */
void evlog_traced_cpu(struct batch *batch, struct traced_thread *thread, int64_t time_ns,
                      int64_t cpu_ns, int64_t core_wait_ns);

/* Adds a frame with no event. */
bool evlog_traced_push(struct batch *batch, struct traced_thread *thread,
                       const struct evlog_name *name, int64_t begin_ns);

/* Ends the phases above a depth where they are, with no duration. */
void evlog_traced_unwind(struct batch *batch, struct traced_thread *thread, int64_t time_ns,
                         uint32_t depth);

/* Stops the open phases, since events are lost from here on. */
void evlog_traced_stop(struct batch *batch, struct traced_thread *thread, int64_t time_ns);

/* Stops the open phases, and reports a loss. `flags` are those of its event. */
void evlog_traced_lose(struct batch *batch, struct traced_thread *thread, int64_t time_ns,
                       struct span why, int64_t count, unsigned flags);

/* The same for events that the writer dropped. The payload is the reason. */
void evlog_traced_drop(struct batch *batch, struct traced_thread *thread, int64_t time_ns,
                       enum loss_reason reason, int64_t count);

/* Reports that the thread's last events are missing. `flags` is for the ends of its phases. */
void evlog_traced_cut_off(struct batch *batch, struct traced_thread *thread, int64_t time_ns,
                          const char *why, unsigned flags);

/* Gives implied begins to the phases from a depth on, or to all that were stopped. */
void evlog_traced_resume(struct batch *batch, struct traced_thread *thread, int64_t time_ns,
                         uint32_t depth);

/* `flags` is EVLOG_CUT_OFF, EVLOG_CLIPPED at the window's end, or 0. */
void evlog_traced_end(struct batch *batch, struct traced_thread *thread, int64_t time_ns,
                      unsigned flags);

/*
 * Call it between two batches. It copies the openers that are still needed, and frees the threads
 * that have ended, except those with events that are held back.
 */
void evlog_batch_sweep(struct batch *batch);

/* Says why events could not be seen, if any could not. */
void evlog_batch_remark(const struct batch *batch);

void evlog_batch_free(struct batch *batch);

#endif
