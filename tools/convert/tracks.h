/*
 * Lays events out as trace viewers want them: slices, instants and readings on tracks. Perfetto's
 * and Chrome's formats are two spellings of this.
 */
#ifndef EVLOG_TOOLS_CONVERT_TRACKS_H
#define EVLOG_TOOLS_CONVERT_TRACKS_H

#include "common/details.h"
#include "common/per_thread.h"
#include "convert/exporter.h"

enum track_kind {
    TRACK_PROCESS,
    TRACK_THREAD,
    TRACK_BESIDE, /* slices of a thread that need not nest with its phases */
    TRACK_COUNTER /* of a process */
};

struct track {
    enum track_kind kind;
    uint64_t id; /* counts up from 1 */
    uint64_t parent_id;
    uint32_t pid; /* as shown, which differs from the real one if that was taken */
    uint32_t tid;
};

enum mark_kind {
    MARK_BEGIN,
    MARK_END,
    MARK_INSTANT,
    MARK_READING
};

struct mark {
    enum mark_kind kind;
    const struct track *track;
    int64_t time_ns;
    const char *category;
    const struct evlog_name *name;
    struct detail reading;

    /* An arrow joins the instants of one flow. */
    uint64_t flow_id; /* or 0 */
    bool flow_starts;
    bool flow_ends;

    struct detail details[MAX_SHOWN_DETAILS + 3];
    size_t detail_count;
};

/* Whether to show the file and line of the mark's name. A slice has those of its begin. */
static inline bool has_source(const struct mark *mark)
{
    return (mark->kind == MARK_BEGIN || mark->kind == MARK_INSTANT) && mark->name->line;
}

struct track_format {
    /* Comes before the track's marks, and again if a thread's name changes. */
    void (*declare)(void *state, const struct track *track, const char *name);
    void (*write)(void *state, const struct mark *mark);

    /* May be NULL, and then a sample is an instant with its stack as text. */
    void (*write_sample)(void *state, const struct track *track, const struct evlog_event *sample);

    bool merges_threads; /* its readers take all threads with one tid for the same, even in turn */
};

/* The first member of a format's state, so that the calls below serve as the exporter's. */
struct tracks {
    const struct track_format *format;
    struct output *output;
    struct per_thread threads;
    struct map processes;  /* from a process's index to its track */
    struct map counters;   /* from a process's and a name's index to the track's id */
    struct map ids_in_use; /* each pid with 0, and with the tid of each thread that is alive */
    struct buffer flows;   /* the id of each open task's flow, by its slot */
    uint64_t last_id;
    uint32_t spare_ids; /* taken so far */
    struct mark mark;
    struct buffer stack; /* the text of the mark's */
};

#define TRACKS_READ_FLAGS EVLOG_READ_UNFINISHED

void tracks_start(struct tracks *tracks, const struct job *job, const struct track_format *format);
void tracks_add(void *state, const struct evlog_event *events, size_t count);
void tracks_release(void *state);

#endif
