/* What a format writes for a thread or a name is made once, and copied for each event. */
#ifndef EVLOG_TOOLS_DUMP_LABELS_H
#define EVLOG_TOOLS_DUMP_LABELS_H

#include "base/buffer.h"
#include "common/per_thread.h"

/* A label is copied in pieces of this size, so it is read and written past its end. */
#define LABEL_PIECE 32

#define RECENT_NAMES 256

struct label {
    const char *text;
    size_t size;
};

struct thread_label {
    struct buffer text;
    struct buffer name; /* that the text was made from */
    size_t name_width;  /* that the text was padded to */
    uint64_t epoch;     /* in which those two were last checked */
};

struct name_label {
    const struct evlog_name *name;
    struct label source; /* its file and line */
    struct label own;
    bool is_simple;        /* no field is an array or an enum, or shares bytes with another */
    size_t room;           /* for all its labels, and a number after each */
    struct label fields[]; /* what comes before each field's value */
};

struct labels {
    const struct label_format *format;
    bool with_pid;     /* there are several processes */
    size_t name_width; /* of the widest thread name so far */
    uint64_t epoch;    /* rises whenever a thread's label may have gone stale */

    struct per_thread threads; /* of struct thread_label */
    struct map names;          /* from a name's address to its label */
    const struct name_label *recent[RECENT_NAMES];
    struct buffer scratch;
};

/* Each appends to `text`. */
struct label_format {
    void (*thread)(struct buffer *text, const struct evlog_thread *thread, struct labels *labels);
    void (*name)(struct buffer *text, const struct evlog_name *name);
    void (*source)(struct buffer *text, const struct evlog_name *name);
    char *(*field)(char *to, const char *key, bool is_first); /* the caller has made room */
};

void labels_init(struct labels *labels, const struct label_format *format, bool with_pid);
void labels_free(struct labels *labels);

const struct thread_label *labels_check_thread(struct labels *labels, struct evlog_thread *thread);
const struct name_label *labels_find_name(struct labels *labels, const struct evlog_name *name);

/* Both return NULL if there is no memory. */
static inline const struct thread_label *thread_label(struct labels *labels,
                                                      struct evlog_thread *thread)
{
    const struct thread_label *label = thread->user;

    return label && label->epoch == labels->epoch ? label : labels_check_thread(labels, thread);
}

static inline const struct name_label *name_label(struct labels *labels,
                                                  const struct evlog_name *name)
{
    const struct name_label *label = labels->recent[name->index % RECENT_NAMES];

    return label && label->name == name ? label : labels_find_name(labels, name);
}

/* Whole pieces are faster than a call that copies exactly. */
static inline char *put_label(char *to, struct label label)
{
    memcpy(to, label.text, LABEL_PIECE);
    for (size_t i = LABEL_PIECE; i < label.size; i += LABEL_PIECE)
        memcpy(to + i, label.text + i, LABEL_PIECE);
    return to + label.size;
}

static inline char *put_thread(char *to, const struct thread_label *thread)
{
    return put_label(to, (struct label){thread->text.data, thread->text.size});
}

#endif
