/* What the formats of evlog-dump share. */
#ifndef EVLOG_TOOLS_DUMP_H
#define EVLOG_TOOLS_DUMP_H

#include "common/details.h"
#include "common/output.h"
#include "common/per_thread.h"
#include "dump/clock.h"

/* A label may be read in pieces of this size, past its end. */
#define LABEL_PIECE 32

/* A thread as the format writes it. It is made once, not for each event. */
struct thread_label {
    struct buffer text;
    struct buffer name; /* that the text was made from */
    uint64_t batch;     /* in which the two were last compared */
    size_t name_width;  /* that the text was padded to */
};

/* The same for a name. */
struct name_label {
    size_t size;
    char text[];
};

struct dump {
    const struct dump_format *format;
    struct output output;
    bool with_date;
    bool with_pid; /* there are several processes */
    struct clock_text clock;
    size_t name_width; /* of the widest thread name so far */

    uint64_t batch;
    struct per_thread threads; /* of struct thread_label */
    struct map names;          /* from a name's index to its struct name_label */
    struct buffer scratch;
};

struct dump_format {
    void (*write_header)(struct dump *dump); /* may be NULL */
    void (*label_thread)(struct dump *dump, struct buffer *text, const struct evlog_thread *thread);
    void (*label_name)(struct buffer *text, const struct evlog_name *name);
    void (*write_event)(struct dump *dump, const struct evlog_event *event,
                        const struct buffer *thread, const struct name_label *name);
    bool shows_implied; /* it also takes the begins and ends that the reader implies */
};

extern const struct dump_format text_format;
extern const struct dump_format jsonl_format;
extern const struct dump_format csv_format;

/* The caller has set the format and the options, opened the output, and zeroed the rest. */
void dump_start(struct dump *dump, const struct evlog_reader *reader);

/* Returns false once the output takes no more. */
bool dump_events(struct dump *dump, const struct evlog_event *events, size_t count);

void dump_free(struct dump *dump);

#endif
