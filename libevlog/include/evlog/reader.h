/*
 * Reads traces and GHC eventlogs as one stream of events, in bounded memory.
 *
 *     struct evlog_reader *reader = evlog_reader_new();
 *     const struct evlog_event *events;
 *     int count;
 *
 *     if (evlog_reader_add_path(reader, "trace.evl") < 0 || evlog_reader_start(reader, 0) < 0)
 *         puts(evlog_reader_error(reader));
 *     else
 *         while ((count = evlog_reader_next(reader, &events)) > 0)
 *             use(events, count);
 *     evlog_reader_free(reader);
 *
 * Calls that return int fail with a negative errno, and the calls after them fail likewise. One
 * thread at a time may use a reader. Times are nanoseconds from the start of the earliest input.
 * Names and payloads are untrusted bytes. Only the library allocates the structs here; all but
 * evlog_event may grow at their ends.
 *
 * The reader pairs events: one that closes a phase, a lock wait, a hold, a call or a task points to
 * its `opener`. An end closes the innermost phase of its name on its thread, and a call's end the
 * innermost call. A thread waits for one lock at a time, until it acquires that lock, fails to, or
 * begins another wait. A release closes the thread's latest acquisition of that lock. A task is
 * known by its process, its name and its id.
 */
#ifndef EVLOG_READER_H
#define EVLOG_READER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* A time, duration or figure that is not known. */
#define EVLOG_UNKNOWN INT64_MIN

/* Each comment gives the meaning of evlog_event.value, then of the payload. */
enum evlog_kind {
    EVLOG_MESSAGE = 1, /* -; the message */
    EVLOG_BEGIN,       /* -; the payload, if any */
    EVLOG_END,         /* the duration, or EVLOG_UNKNOWN */
    EVLOG_COUNTER,     /* the reading, rounded if need be: see evlog_event_real() */
    EVLOG_TEXT,        /* -; the arguments, for evlog_event_text() */
    EVLOG_TASK_BEGIN,  /* the id, as for the next two */
    EVLOG_TASK_STEP,
    EVLOG_TASK_END,
    EVLOG_LOCK_WAIT, /* the lock's address, as for the next three */
    EVLOG_LOCK_ACQUIRED,
    EVLOG_LOCK_FAILED,
    EVLOG_LOCK_RELEASED, /* has the name of the thread's matching acquisition, or an empty one */
    EVLOG_ALLOC,         /* the address; words 1 and 2 are the requested and the usable size */
    EVLOG_FREE,          /* the address */
    EVLOG_CALL_BEGIN,    /* an enum evlog_wait */
    EVLOG_CALL_END,      /* 0 or an errno; has the name of the matching begin, or an empty one */
    EVLOG_MEMORY,        /* the heap's bytes; word 1 is the RSS; 0 if not known */
    EVLOG_SAMPLE = 19,   /* the CPU time that it stands for; see evlog_event_stack() */

    /* The reader makes the remaining kinds. Their name is empty unless stated. */
    EVLOG_LOST = 32,    /* how many events, or EVLOG_UNKNOWN; the name says why, as word 0 may */
    EVLOG_THREAD_START, /* first on each thread: CPU time it used in the trace before this */
    EVLOG_THREAD_END,   /* last on each thread, after its open phases have stopped */
    /*
     * A reading of the thread's CPU clock; only differences have meaning. Word 1, if it is there,
     * is how long the thread has waited for a core since the trace began.
     */
    EVLOG_CPU,
    /*
     * Closes a lock wait, a hold, a call or a task that gets no end of its own. It has its opener's
     * name. Its value is how long that lasted, or EVLOG_UNKNOWN if it ran into a loss.
     */
    EVLOG_UNFINISHED
};

enum evlog_event_flag {
    /* The reader made this begin or end to keep them balanced. The program made no such call. */
    EVLOG_IMPLIED = 1 << 0,
    /* An implied end: the phase stops here with no end of its own, so it has no duration. */
    EVLOG_UNCLOSED = 1 << 1,
    /* An end with no open phase. It is the only end that closes nothing. */
    EVLOG_UNMATCHED = 1 << 2,
    /*
     * A begin, always implied, of a phase that was open across a gap, or its end, which has no
     * duration. However many gaps a phase spans, at most one of its ends is EVLOG_UNCLOSED. Also
     * a step or the end of a task whose process has lost events since it began.
     */
    EVLOG_RESUMED = 1 << 3,
    /*
     * An implied begin or end at the edge of the time window, to which the duration is cut. Calls,
     * lock waits and held locks that are open at its start get such a first event too.
     */
    EVLOG_CLIPPED = 1 << 4,
    /* An implied end or a thread's end where the input stops but the trace was never closed. */
    EVLOG_CUT_OFF = 1 << 5,
    /* A loss in the file (cut off or damaged), as opposed to events that the writer dropped. */
    EVLOG_MISSING = 1 << 6,
    /*
     * Of a scope that did not nest, like one across co_await. An implied end with this flag sets
     * the scope aside, and has no duration. Its real end comes later, on any thread, with this flag
     * and the whole duration, straight after an implied begin with this flag.
     */
    EVLOG_CROSSED = 1 << 7,
    /* The acquisition of a lock that the thread holds already. */
    EVLOG_RECURSIVE = 1 << 8,
    /* With EVLOG_MISSING: evlog could not see some events, although the file is sound. */
    EVLOG_UNSEEN = 1 << 9
};

enum evlog_field_type {
    EVLOG_FIELD_UNSIGNED,
    EVLOG_FIELD_SIGNED,
    EVLOG_FIELD_FLOAT,
    EVLOG_FIELD_BOOL,
    EVLOG_FIELD_POINTER,
    EVLOG_FIELD_CHARS, /* text up to the first NUL */
    EVLOG_FIELD_BYTES,
    EVLOG_FIELD_ARRAY
};

#define EVLOG_MAX_DIMENSIONS 4

/* A constant of an enum. A negative one has the value that a cast from int64_t gives. */
struct evlog_enumerator {
    uint64_t value;
    const char *name;
};

struct evlog_field {
    const char *name; /* a nested member is like "pos.x" or "points[2].x" */
    enum evlog_field_type type;
    uint32_t offset;
    uint32_t size; /* 0 for a string, and for a last field that takes the rest of the payload */

    /* What an array holds. Of any other field, its own type and size. */
    enum evlog_field_type element_type;
    uint32_t element_size;
    uint32_t dimensions[EVLOG_MAX_DIMENSIONS]; /* the first is 0 if the array takes the rest */
    uint8_t dimension_count;

    uint8_t bit_offset;     /* of a bit-field, within the byte at `offset` */
    uint8_t bit_count;      /* 0 unless it is a bit-field */
    uint16_t string_number; /* from 1, among the strings that start at `offset`; otherwise 0 */

    const struct evlog_enumerator *labels; /* in the order of their values */
    uint32_t label_count;
};

/* Lives as long as the reader. One text has one of these for each layout and place. */
struct evlog_name {
    const char *text; /* ends in its only NUL */
    uint32_t length;
    uint32_t index; /* the same for the same text; counts up from 0, which is the empty name */
    const struct evlog_field *fields;
    uint32_t field_count;
    const char *layout;  /* as the trace spells it; empty if there are no fields */
    const char *file;    /* the source file of the call, or empty */
    uint32_t line;       /* 0 if not known */
    uint32_t level;      /* of a log line, from 1 for debug to 4 for error; otherwise 0 */
    uint32_t least_size; /* of a payload that fits the layout */
    uint32_t most_size;
    const struct evlog_format_step *format_steps; /* the library's own */
};

/* A program or a shared library. Lives as long as the reader. */
struct evlog_module {
    const char *name;     /* the last part of its path; empty for code that is in no file */
    const char *path;     /* on the machine where it ran */
    const char *build_id; /* in hex; empty if it has none */
};

/*
 * One call in a stack. A frame stands for the whole stack from itself outwards, so equal stacks are
 * one pointer, also across processes. A function that was inlined has a frame of its own. Frames
 * live as long as the reader, which shares them with its cursors.
 */
struct evlog_frame {
    const struct evlog_frame *caller; /* NULL for the outermost */
    const struct evlog_module *module;
    const char *function;    /* demangled; like "libz.so.1+0x5e10" if it is not named */
    const char *file;        /* empty if not known */
    uint64_t address;        /* within the instruction, as the module's file counts addresses */
    uint32_t line;           /* 0 if not known */
    uint32_t index;          /* counts up from 0, and is above its caller's */
    uint32_t function_index; /* counts up from 0; the same for one function of one module */
    uint32_t depth;          /* how many callers it has */
    bool is_named;
    bool is_own;     /* the program's code: not libc, an allocator, the C++ library or evlog */
    bool is_inlined; /* into its caller, which has the same address */
    bool is_cut;     /* unwinding stopped early, so the stack's outermost frames are missing */
};

/* From best to worst. */
enum evlog_status {
    EVLOG_COMPLETE,
    EVLOG_LIVE,
    EVLOG_RECOVERED,
    EVLOG_TRUNCATED,
    EVLOG_DAMAGED
};

/* Lives as long as the reader. */
struct evlog_process {
    uint32_t index; /* counts up from 0 */
    uint32_t pid;
    const char *program;
    const char *host;
    const char *path;  /* of the input */
    const char *clock; /* "counter", "monotonic" or "ghc" */
    uint8_t boot_id[16];
    int64_t start_ns;
    int64_t end_ns;
    int64_t start_date_ns;      /* since 1970, or EVLOG_UNKNOWN */
    int64_t start_monotonic_ns; /* CLOCK_MONOTONIC at the start, or EVLOG_UNKNOWN */
    int64_t cpu_ns;             /* of all its threads, evlog's own too, or EVLOG_UNKNOWN */
    enum evlog_status status;   /* final once the last event has been read */
    int64_t offset_ns; /* when its trace was opened: before `start_ns` if earlier parts are gone */
    uint32_t clock_kind; /* `clock` as the format numbers it: 0, 1 or 2 in that order */
};

/* Lives until the call after the one that returned its EVLOG_THREAD_END. */
struct evlog_thread {
    const struct evlog_process *process;
    const char *name; /* as it was at the events last returned */
    uint32_t tid;
    bool is_stand_in;       /* it is no thread, and only carries an EVLOG_UNSEEN of its process */
    uint64_t index;         /* counts up from 0; two threads with one tid differ here */
    int64_t date_offset_ns; /* added to a time gives the date, or EVLOG_UNKNOWN */
    void *user;             /* the caller's; starts as NULL */
};

/* Lives, with its payload and its opener, until the next evlog_reader_next(). */
struct evlog_event {
    int64_t time_ns;
    int64_t value;
    struct evlog_thread *thread;
    const struct evlog_name *name;
    const uint8_t *payload;

    /*
     * The event that opened what this one closes, or the begin of a step's task, or NULL. Its
     * `depth` and `opener` are not to be used, nor the `thread` of a task's begin.
     */
    const struct evlog_event *opener;

    uint32_t size;
    uint16_t depth; /* phases open around it; a begin and its end have the same depth */
    uint8_t kind;   /* enum evlog_kind; skip those that you do not know */
    uint16_t flags; /* enum evlog_event_flag */

    /*
     * Of a lock wait, an acquisition, a call's begin or a task's begin: a small number that nothing
     * else has until this is closed. Use it to index what you keep for the closer.
     */
    uint32_t slot;
};

/* Lives as long as the reader, and is kept up to date by it. */
struct evlog_overview {
    int64_t from_ns; /* the time window, or else the whole span of the inputs */
    int64_t to_ns;
    enum evlog_status status; /* the worst of any input */
    uint64_t dropped;         /* by the writers, in what has been read */
    uint64_t bytes_read;
    uint64_t bytes_total;
    uint64_t unseen;   /* the places, in what has been read, where evlog could not see events */
    bool is_window;    /* "from" or "to" cuts off some of the span */
    bool picks_events; /* a filter leaves out threads, or some events of a thread */
    bool may_gain_processes;   /* it is following a recording */
    bool picks_within_threads; /* a filter leaves out some events of a thread */
};

/* The rules that hold in a process from some time on. */
struct evlog_switch {
    int64_t time_ns;
    const char *rules;  /* each is '+' or '-', a glob and a NUL; an empty one follows the last */
    uint32_t log_level; /* the least that is kept, or 0 */
    bool is_paused;
};

/* A stretch of time in which some events were switched off, in one process or several. */
struct evlog_off {
    const char *what; /* in words, as "everything" or "lru_* except lru_evict" */
    int64_t from_ns;
    int64_t to_ns;
    bool is_pause;
};

enum evlog_read_flag {
    /* Keep reading traces that are in use, until their writers close or die. */
    EVLOG_READ_FOLLOW = 1 << 0,
    /* Return EVLOG_CPU events, and interpolate one at each edge of the time window. */
    EVLOG_READ_CPU = 1 << 1,
    /*
     * Faster: keep each thread's order, but order between threads only what can relate them, which
     * is counters, tasks, locks, memory and losses.
     */
    EVLOG_READ_LOOSE_ORDER = 1 << 2,
    /*
     * Return EVLOG_UNFINISHED events. Then, whatever the filters, each lock wait, hold and call
     * that is returned is closed exactly once, and each opener of those was returned before. So
     * are tasks, except for those that are open when the events end.
     */
    EVLOG_READ_UNFINISHED = 1 << 3
};

struct evlog_reader;

/* Returns NULL if there is no memory. */
struct evlog_reader *evlog_reader_new(void);
void evlog_reader_free(struct evlog_reader *reader);

/* The last failure, as a sentence that names the file and the cause. */
const char *evlog_reader_error(const struct evlog_reader *reader);

/* Adds a file, with its live file and its earlier parts. */
int evlog_reader_add_path(struct evlog_reader *reader, const char *path);

/* Adds an open file or a pipe, which stays the caller's. `label` stands for it in messages. */
int evlog_reader_add_fd(struct evlog_reader *reader, int fd, const char *label);

/*
 * Adds a filter: "thread", "pid", "name", "kind", "from", "to", "min-duration" or "where", with a
 * value as the tools take it. Fails with -EINVAL. Filters by name, kind, duration and field remove
 * a begin and its end together, except that "kind" may ask for just one of the two. They remove
 * none of the kinds that the reader makes.
 */
int evlog_reader_filter(struct evlog_reader *reader, const char *key, const char *value);

/* A function, and a place in its source. */
struct evlog_symbol {
    const char *function; /* NULL or empty if it has no name */
    const char *file;     /* NULL or empty if not known */
    uint32_t line;
    uint64_t start; /* of a function with no name: its first address, or 0 if not known */
};

#define EVLOG_MAX_SYMBOLS 32

/*
 * Gives the functions at an address, of which all but the last were inlined into the next, and
 * returns how many there are. Their texts must last until its next call.
 */
typedef size_t evlog_namer(void *context, const struct evlog_module *module, uint64_t address,
                           struct evlog_symbol symbols[EVLOG_MAX_SYMBOLS]);

/*
 * Has the reader ask `namer` about code for which the inputs store no names. Call it before
 * evlog_reader_start(). The reader and its cursors call it from one thread at a time.
 */
void evlog_reader_name_code(struct evlog_reader *reader, evlog_namer *namer, void *context);

/* Ends the adding of inputs and filters. `flags` are of enum evlog_read_flag. */
int evlog_reader_start(struct evlog_reader *reader, unsigned flags);

/*
 * Returns another reader of the inputs of one that has been started without EVLOG_READ_FOLLOW, or
 * else NULL. It shares their index and their names, so it costs little. Give it filters, start it
 * and read it like any other, on any thread and while the others read. Free it before `reader`.
 */
struct evlog_reader *evlog_reader_cursor(const struct evlog_reader *reader);

/*
 * Deals the threads out into `count` shares, at most 64, and has a cursor that is not started yet
 * read only those of share `index`. Returns how many shares get any: the first so many. Nothing is
 * paired across shares, so a task or a scope that moves between threads may lose its opener.
 */
int evlog_reader_share(struct evlog_reader *cursor, unsigned index, unsigned count);

/*
 * Points `events` at the next events and returns how many there are, or 0 at the end. They may be
 * of several threads. When following, it returns -EAGAIN once it has given all that there is
 * for now; the next call waits up to 50 ms for more. A thread can be cancelled only as it enters
 * this call, and may then free the reader.
 */
int evlog_reader_next(struct evlog_reader *reader, const struct evlog_event **events);

const struct evlog_overview *evlog_reader_overview(const struct evlog_reader *reader);

/* Returns NULL past the last one. */
const struct evlog_process *evlog_reader_process(const struct evlog_reader *reader, size_t index);

/* Gives a process's switches in the order of their times. Returns false past the last one. */
bool evlog_reader_switch(const struct evlog_reader *reader, const struct evlog_process *process,
                         size_t index, struct evlog_switch *found);

/* What was off within the window, by start; NULL past the last. It lives until the next read. */
const struct evlog_off *evlog_reader_off(const struct evlog_reader *reader, size_t index);

/* Sentences on what the inputs lack, for when reading has ended; NULL past the last. */
const char *evlog_reader_remark(const struct evlog_reader *reader, size_t index);

/*
 * Instead of reading events: writes the inputs to `fd` as one file that needs no live file and no
 * parts, with their blocks as they are. Call it after evlog_reader_start(), with no filter. Fails
 * with -ENOTSUP, having written nothing, if an input is not a trace.
 */
int evlog_reader_seal(struct evlog_reader *reader, int fd);

/*
 * Gives the records that name all the code which has been read so far, for the end of a new trace
 * file. They last until the next call. evlog_reader_seal() writes them by itself.
 */
int evlog_reader_symbols(struct evlog_reader *reader, const uint8_t **records, size_t *size);

/* "message", "task-begin" and so on; "complete", "live" and so on. */
const char *evlog_kind_name(enum evlog_kind kind);
const char *evlog_status_name(enum evlog_status status);

/* How long that lasted which the event closes, or EVLOG_UNKNOWN. */
int64_t evlog_event_duration(const struct evlog_event *event);

/* The payload's 64-bit word of that index, or 0 if it is too short. */
uint64_t evlog_event_word(const struct evlog_event *event, size_t index);

/*
 * The innermost frame of the event's stack, or NULL if it has none. These kinds may have one: a
 * sample, an allocation, a lock wait, the acquisition or else the release of a contended lock, and
 * the end of a call that was slow or failed.
 */
const struct evlog_frame *evlog_event_stack(const struct evlog_event *event);

/* Whether the event is a counter with a floating-point reading. If so, it gives that reading. */
bool evlog_event_real(const struct evlog_event *event, double *reading);

/* A field of one event. It lives as long as the event. */
struct evlog_value {
    uint64_t unsigned_value; /* also of a bool or a pointer */
    int64_t signed_value;
    double float_value;
    const uint8_t *bytes; /* also of chars, which need not end in a NUL */
    size_t size;

    const char *name;
    const char *label;               /* an enum's name for the number, or NULL */
    const struct evlog_field *field; /* NULL for an argument of a text */
    enum evlog_field_type type;      /* which says which member above holds the value */
    uint32_t count;                  /* of an array's elements */
    uint8_t level;                   /* how many indexes have led to it from its field */
    bool is_single;                  /* a float that has 32 bits */
};

/*
 * Finds a field by its name, in any case, or an element as in "pos[1]". An end has its own fields
 * and those of its begin. A text has its arguments, as "arg1", "arg2" and so on.
 */
bool evlog_event_find(const struct evlog_event *event, const char *name, struct evlog_value *value);

#define EVLOG_MAX_FIELDS 512

/* Gives all those fields, up to EVLOG_MAX_FIELDS, and returns how many. */
size_t evlog_event_fields(const struct evlog_event *event, struct evlog_value *values);

/* Returns false if the value is not an array, or has no such element. */
bool evlog_value_element(const struct evlog_value *array, size_t index,
                         struct evlog_value *element);

/* Whether it is a message, or an edge of a phase or a call, whose payload fits its layout. */
bool evlog_event_has_fields(const struct evlog_event *event);

/* Decodes the field `event->name->fields[index]` of such a payload. */
void evlog_event_field(const struct evlog_event *event, size_t index, struct evlog_value *value);

/* The most text that an event gives; widths and precisions are cut to stay within it. */
#define EVLOG_MAX_TEXT 262144

/* Formats an EVLOG_TEXT event into `text`, of EVLOG_MAX_TEXT bytes. Returns the length; no NUL. */
size_t evlog_event_text(const struct evlog_event *event, char *text);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
