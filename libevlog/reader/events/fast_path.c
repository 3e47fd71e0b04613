#include "reader/events/fast_path.h"

#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

_Static_assert(
    offsetof(struct evlog_event, size) + 8 == offsetof(struct evlog_event, flags) &&
        offsetof(struct evlog_event, flags) + 8 == sizeof(struct evlog_event),
    "the size, depth and kind are stored as one word, and the flags and slot as another");

/* Values within the word that holds the size, the depth and the kind. */
#define ONE_LEVEL ((uint64_t)1 << 32)
#define OF_KIND(kind) ((uint64_t)(kind) << 48)

static inline void put_event(struct evlog_event *event, const struct evlog_name *name,
                             int64_t value, const uint8_t *payload, uint64_t last_word)
{
    event->value = value;
    event->name = name;
    event->payload = payload;
    event->opener = NULL;
    store64((char *)event + offsetof(struct evlog_event, size), last_word);
    store64((char *)event + offsetof(struct evlog_event, flags), 0);
}

static inline void put_with_payload(struct evlog_event *event, struct shape *shape, int64_t value,
                                    uint64_t level)
{
    struct span payload = shape_take(shape);

    put_event(event, shape->name, value, payload.data, level + OF_KIND(shape->kind) + payload.size);
}

/* The end of the rows that fit the batch and come no later than a time. */
static size_t find_end(const struct batch *batch, const struct decoded_block *decoded,
                       int64_t limit_ns)
{
    size_t end = smaller(decoded->count, decoded->at + BATCH_SIZE - batch->count);

    if (end > decoded->at && decoded->row_times[end - 1] > limit_ns)
        for (end = decoded->at; decoded->row_times[end] <= limit_ns;)
            end++;
    return end;
}

void evlog_read_common_rows(struct batch *batch, struct traced_thread *thread,
                            struct decoded_block *decoded, struct limits limits)
{
    struct evlog_event *event = batch->events + batch->count;
    struct shape *shapes = decoded->shapes;
    struct frame *next_frame = thread->frames + thread->depth;
    const struct frame *frames_end = thread->frames + thread->frame_capacity;
    uint64_t level = thread->depth * ONE_LEVEL;

    /* The index counts up to 0, which saves a register and a comparison. */
    const size_t end = find_end(batch, decoded, limits.own_ns);
    const uint16_t *row_shapes = decoded->row_shapes + end;
    const int64_t *row_times = decoded->row_times + end;
    ptrdiff_t at = (ptrdiff_t)decoded->at - (ptrdiff_t)end;

    for (; at; at++) {
        struct shape *shape = &shapes[row_shapes[at]];
        int64_t time_ns = row_times[at];

        event->time_ns = time_ns;
        event->thread = &thread->info;
        if (shape->action == ACTION_END) {
            if (UNLIKELY(!level || next_frame[-1].begin_ns < 0) ||
                (UNLIKELY(shape->name != next_frame[-1].name) && shape->name &&
                 shape->name->index != next_frame[-1].name->index))
                break;
            next_frame--;
            level -= ONE_LEVEL;
            put_event(event, shape->name ? shape->name : next_frame->name,
                      time_ns - next_frame->begin_ns, shape->payload, level + OF_KIND(EVLOG_END));
            event->opener = next_frame->opener.event;
        } else if (shape->action <= ACTION_BEGIN_WITH) {
            if (UNLIKELY(next_frame == frames_end))
                break;
            next_frame->name = shape->name;
            next_frame->begin_ns = time_ns;
            next_frame++->opener.event = event;
            if (UNLIKELY(shape->action == ACTION_BEGIN_WITH))
                put_with_payload(event, shape, 0, level);
            else
                put_event(event, shape->name, 0, shape->payload, level + OF_KIND(EVLOG_BEGIN));
            level += ONE_LEVEL;
        } else if (shape->action == ACTION_PLAIN) {
            put_with_payload(event, shape, 0, level);
        } else if (shape->action == ACTION_VALUE && time_ns <= limits.shared_ns) {
            put_with_payload(event, shape, (int64_t)load64(shape->payload), level);
        } else if (shape->action == ACTION_SKIP) {
            shape_take(shape);
            continue;
        } else {
            break;
        }
        event++;
    }
    decoded->at = (uint32_t)((ptrdiff_t)end + at);
    thread->depth = (uint32_t)(level / ONE_LEVEL);
    batch_note_begins(batch, thread);
    if (thread->visible)
        batch->count = (size_t)(event - batch->events);
}
