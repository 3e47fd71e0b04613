#include "reader/rows.h"

_Static_assert(offsetof(struct evlog_event, size) + 8 == sizeof(struct evlog_event),
               "the size, depth, kind and flags are stored as one word");

static inline void put_event(struct evlog_event *event, const struct evlog_name *name,
                             int64_t value, struct span payload, size_t depth, uint8_t kind)
{
    event->value = value;
    event->name = name;
    event->payload = payload.data;
    store64((char *)event + offsetof(struct evlog_event, size),
            payload.size | (uint64_t)depth << 32 | (uint64_t)kind << 48);
}

void evlog_play_rows(struct lanes *lanes, struct lane *lane, struct run *run, struct limits limits,
                     int64_t offset_ns)
{
    struct evlog_event *event = lanes->events + lanes->count;
    struct shape *shapes = run->shapes;
    struct frame *frames = lane->frames;
    const uint16_t *row_shapes = run->row_shapes;
    const int64_t *row_times = run->row_times;
    size_t capacity = lane->frame_capacity;
    size_t depth = lane->depth;
    size_t at = run->at;
    size_t end = smaller(run->count, at + BATCH_SIZE - lanes->count);

    for (; at < end && row_times[at] <= limits.own_ns; at++, event++) {
        struct shape *shape = &shapes[row_shapes[at]];
        int64_t time_ns = row_times[at] + offset_ns;

        event->time_ns = time_ns;
        event->thread = &lane->thread;
        if (shape->action == ACTION_BEGIN) {
            if (depth == capacity)
                break;
            frames[depth] = (struct frame){shape->name, time_ns};
            put_event(event, shape->name, 0, shape_take(shape), depth++, EVLOG_BEGIN);
        } else if (shape->action == ACTION_END) {
            if (!depth || frames[depth - 1].begin_ns < 0 ||
                (shape->name && shape->name != frames[depth - 1].name))
                break;
            depth--;
            put_event(event, frames[depth].name, time_ns - frames[depth].begin_ns,
                      (struct span){shape->payload, 0}, depth, EVLOG_END);
        } else if (shape->action == ACTION_PLAIN) {
            put_event(event, shape->name, 0, shape_take(shape), depth, shape->kind);
        } else if (shape->action == ACTION_VALUE && row_times[at] <= limits.shared_ns) {
            int64_t value = (int64_t)load64(shape->payload);

            put_event(event, shape->name, value, shape_take(shape), depth, shape->kind);
        } else {
            break;
        }
    }
    run->at = (uint32_t)at;
    lane->depth = (uint32_t)depth;
    if (lane->visible)
        lanes->count = (size_t)(event - lanes->events);
}
