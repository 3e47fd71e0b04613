#include "reader/ghc/timeline.h"

#include "format/row.h"

#define READING_INTERVAL_NS 100000

/* Past these, START and STOP with a new name stay messages, so the log still converts. */
#define MAX_PHASE_NAMES 100000
#define MAX_PHASE_NAME_BYTES (4 << 20)

void evlog_ghc_timeline_read_clock(struct ghc_timeline *timeline, struct ghc_queue *queue)
{
    int64_t since_ns = timeline->running ? queue->time_ns - timeline->changed_ns : 0;

    if (!timeline->clocked)
        return;
    ghc_push_value(queue, timeline->tid, EVLOG_CPU, NULL, timeline->clock_ns + since_ns);
    timeline->read_ns = queue->time_ns;
    timeline->waited = timeline->passed_phase = false;
}

void evlog_ghc_timeline_run(struct ghc_timeline *timeline, struct ghc_queue *queue)
{
    bool first = !timeline->clocked;

    timeline->clocked = timeline->running = timeline->waited = true;
    timeline->changed_ns = queue->time_ns;
    if (first || queue->time_ns - timeline->read_ns >= READING_INTERVAL_NS)
        evlog_ghc_timeline_read_clock(timeline, queue);
}

void evlog_ghc_timeline_stop(struct ghc_timeline *timeline, struct ghc_queue *queue)
{
    if (!timeline->running)
        return;
    timeline->clock_ns += queue->time_ns - timeline->changed_ns;
    timeline->changed_ns = queue->time_ns;
    timeline->running = false;
    if (timeline->passed_phase || queue->time_ns - timeline->read_ns >= READING_INTERVAL_NS)
        evlog_ghc_timeline_read_clock(timeline, queue);
}

void evlog_ghc_timeline_lose(struct ghc_timeline *timeline, struct ghc_queue *queue,
                             const struct evlog_name *reason)
{
    ghc_push_value(queue, timeline->tid, EVLOG_LOST, reason, EVLOG_UNKNOWN);
    timeline->phases.size = 0;
}

/* Returns NULL if `text` cannot name a phase. */
static const struct evlog_name *phase_name(struct ghc_user_names *names, struct ghc_queue *queue,
                                           struct span text)
{
    uint64_t hash = hash_bytes(text.data, text.size);
    uint64_t rank = 0;
    struct map_entry *entry;
    const struct evlog_name *name;

    for (; (entry = map_find(&names->phases, hash, rank)); rank++) {
        name = entry->pointer;
        if (name->length == text.size && memcmp(name->text, text.data, text.size) == 0)
            return name;
    }
    if (!text.size || text.size > MAX_NAME_SIZE || memchr(text.data, 0, text.size) ||
        names->phases.count == MAX_PHASE_NAMES ||
        names->phase_bytes + text.size > MAX_PHASE_NAME_BYTES)
        return NULL;
    name = evlog_source_name(queue->source, text, span_of(""));
    if (!name || !(entry = evlog_map_put(&names->phases, hash, rank))) {
        queue->failed = true;
        return NULL;
    }
    entry->pointer = (void *)name;
    names->phase_bytes += text.size;
    return name;
}

/* Follows the reader's rule: an end closes the innermost phase of its name, and all inside it. */
static void close_phase(struct ghc_timeline *timeline, const struct evlog_name *name)
{
    const uint32_t *open = BUFFER_ITEMS(&timeline->phases, uint32_t);

    for (size_t i = BUFFER_COUNT(&timeline->phases, uint32_t); i > 0; i--) {
        if (open[i - 1] == name->index) {
            timeline->phases.size = (i - 1) * sizeof *open;
            return;
        }
    }
}

static inline bool take_prefix(struct span *text, const char *prefix)
{
    size_t size = strlen(prefix);

    if (text->size < size || memcmp(text->data, prefix, size) != 0)
        return false;
    *text = (struct span){text->data + size, text->size - size};
    return true;
}

static bool add_phase_edge(struct ghc_timeline *timeline, struct ghc_queue *queue,
                           struct ghc_user_names *names, struct span text)
{
    bool begins = take_prefix(&text, "START ");

    if (begins ? BUFFER_COUNT(&timeline->phases, uint32_t) == MAX_DEPTH
               : !take_prefix(&text, "STOP "))
        return false;

    const struct evlog_name *name = phase_name(names, queue, text);

    if (!name)
        return false;
    if (timeline->waited)
        evlog_ghc_timeline_read_clock(timeline, queue);
    timeline->passed_phase = true;
    if (begins)
        buffer_append(&timeline->phases, &name->index, sizeof name->index);
    else
        close_phase(timeline, name);
    queue->failed |= timeline->phases.failed;
    ghc_push_value(queue, timeline->tid, begins ? EVLOG_BEGIN : EVLOG_END, name, 0);
    return true;
}

void evlog_ghc_timeline_add(struct ghc_timeline *timeline, struct ghc_queue *queue,
                            struct ghc_user_names *names, const struct ghc_record *record)
{
    struct span payload = {record->payload, record->size};

    if (!names->message) {
        names->message = ghc_name(queue, "user message", "char text[]");
        names->marker = ghc_name(queue, "user marker", "char text[]");
        names->binary = ghc_name(queue, "user binary message", "");
    }
    if (record->type == GHC_USER_BINARY)
        ghc_push_named(queue, timeline->tid, EVLOG_MESSAGE, names->binary, payload);
    else if (record->type == GHC_USER_MARKER)
        ghc_push_named(queue, timeline->tid, EVLOG_MESSAGE, names->marker, payload);
    else if (!add_phase_edge(timeline, queue, names, payload))
        ghc_push_named(queue, timeline->tid, EVLOG_MESSAGE, names->message, payload);
}
