/*
 * The zoomable timeline: lanes of spans for threads, series for counters and memory, and the
 * slowest instances of each name.
 *
 * Everything is exact while it fits a budget. Past that, the heaviest bands take a coarser grain
 * (band.h), so quiet threads keep their detail beside busy ones. The first threads have a lane
 * each. Later ones take over the lane of a thread that has ended, so the lanes grow only with the
 * threads that are alive at once.
 */
#ifndef EVLOG_ZOOM_ZOOM_H
#define EVLOG_ZOOM_ZOOM_H

#include "zoom/slowest.h"

#include <evlog/reader.h>

#define OWN_LANES 100
#define MAX_LANES 2048
#define MAX_SERIES 512

#define ZOOM_READ_FLAGS (EVLOG_READ_CPU | EVLOG_READ_LOOSE_ORDER | EVLOG_READ_UNFINISHED)

/* The events that make a span. Either may be NULL; a mark has only the first. */
struct span_source {
    const struct evlog_event *opener;
    const struct evlog_event *closer;
    const char *holder; /* of a lock wait: the last thread to release the lock meanwhile, or NULL */
    uint32_t holder_tid;
};

struct zoom;

/* Each function may be NULL, and gets `context`. */
struct zoom_options {
    int64_t length_ns; /* of the time window */
    size_t budget;     /* for the summed weights of the bands */
    bool keeps_slowest;
    bool follows_open; /* for evlog_zoom_add_open(), at a cost for every phase */
    void *context;

    /* Says what is particular to a span, such as its fields, as text from malloc(); or NULL. */
    char *(*describe)(void *context, const struct span_source *source);

    /* Takes each span in place of its band. */
    void (*take_span)(void *context, const struct band *band, size_t track,
                      const struct track_span *span, const struct span_source *source);

    /* Gives a new thread one of the bands that there are, or NULL. No band is added then. */
    struct band *(*find_lane)(void *context, const struct evlog_event *event);

    /* Hears which lane a new thread has been given. */
    void (*note_lane)(void *context, const struct evlog_event *event, const struct band *band);

    /* Is called for a band that has reached either limit. It may refold or clear the band. */
    void (*relieve_band)(void *context, struct band *band);
    uint64_t band_events;
    size_t band_weight;
};

/* Starts zeroed but for `options`. */
struct zoom {
    struct zoom_options options;
    struct buffer bands; /* struct band * */
    size_t lane_count;
    size_t weight;
    uint64_t hidden_threads;  /* that found every lane taken */
    uint64_t hidden_readings; /* of series past the limit */
    struct map slowest;
    struct buffer strings; /* char *; the first, once there is one, is empty */
    bool failed;           /* for lack of memory */

    struct map string_numbers; /* from a string's hash */
    struct buffer names;       /* struct zoom_name, by evlog_name.index */
    struct map places;         /* from an evlog_name to the string of its file and line */
    struct map series;         /* from the process, and the kind and name, to a band */
    struct map threads;        /* from evlog_thread.index to a struct walk */
    struct map locks;          /* from the process and the address to a struct awaited_lock */
    struct map growths;        /* from the process to the time of its latest allocation */
    int64_t reading_ns;        /* the time of the latest reading of any process's memory */
    struct buffer open;        /* struct open_item, by evlog_event.slot */
};

static inline size_t zoom_band_count(const struct zoom *zoom)
{
    return BUFFER_COUNT(&zoom->bands, struct band *);
}

static inline struct band *zoom_band(const struct zoom *zoom, size_t index)
{
    return BUFFER_ITEMS(&zoom->bands, struct band *)[index];
}

static inline const char *zoom_string(const struct zoom *zoom, uint32_t number)
{
    return number ? BUFFER_ITEMS(&zoom->strings, char *)[number] : "";
}

/* Takes the events of a reader that was started with ZOOM_READ_FLAGS. Returns 0 or -ENOMEM. */
int evlog_zoom_add(struct zoom *zoom, const struct evlog_event *events, size_t count);

/* Takes a process's live bytes after an allocation or a free. The context is the zoom. */
void evlog_zoom_add_live_bytes(void *context, const struct evlog_event *event, int64_t bytes);

/* After the last events: ranks the tasks that never ended, as lasting until `end_ns`. */
void evlog_zoom_finish(struct zoom *zoom, int64_t end_ns);

/*
 * Adds what is open in `zoom` to the bands of `copy`, which has the same ones. It reaches to
 * `now_ns`, or to its lane's latest event if that is later.
 */
void evlog_zoom_add_open(struct zoom *copy, const struct zoom *zoom, int64_t now_ns);

/* The number of a string, which is added if it is new. */
uint32_t evlog_zoom_intern(struct zoom *zoom, const char *text);

/* Adds an empty band. Returns NULL if there is no memory. */
struct band *evlog_zoom_add_band(struct zoom *zoom, const struct band_label *label);

/* As the calls of band.h, but these keep the zoom's weight. The first takes the span's note. */
void evlog_zoom_put_span(struct zoom *zoom, struct band *band, size_t track,
                         const struct track_span *span);
void evlog_zoom_put_point(struct zoom *zoom, struct band *band, const struct point *point);
void evlog_zoom_refold(struct zoom *zoom, struct band *band, struct grain grain);
void evlog_zoom_clear(struct zoom *zoom, struct band *band);

/* Coarsens until the weight is within the budget. Returns false if it cannot get there. */
bool evlog_zoom_shrink(struct zoom *zoom, size_t budget);

void evlog_zoom_free(struct zoom *zoom);

#endif
