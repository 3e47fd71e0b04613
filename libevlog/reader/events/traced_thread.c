#include "reader/events/traced_thread.h"

#include "format/loss.h"
#include "reader/events/pairing.h"

#include <errno.h>
#include <inttypes.h>

#define FIRST_FRAME_CAPACITY 8

static struct evlog_event *emit_phase(struct batch *batch, struct traced_thread *thread,
                                      int64_t time_ns, enum evlog_kind kind, uint32_t depth)
{
    struct frame *frame = &thread->frames[depth];
    struct evlog_event *event = batch_add(batch, thread, time_ns, kind);

    event->name = frame->name;
    event->depth = (uint16_t)depth;
    event->flags = frame->begin_ns < 0 ? EVLOG_RESUMED : 0;
    if (kind == EVLOG_END) {
        event->value = frame->begin_ns < 0 ? EVLOG_UNKNOWN : later(time_ns - frame->begin_ns, 0);
        event->opener = frame->opener.event;
    } else {
        frame->opener.event = event;
        batch_note_begins(batch, thread);
    }
    return event;
}

struct traced_thread *evlog_traced_new(struct batch *batch, const struct evlog_process *process,
                                       uint32_t tid)
{
    struct traced_thread *thread = evlog_allocate(batch->context, sizeof *thread);
    struct frame *frames = evlog_allocate(batch->context, FIRST_FRAME_CAPACITY * sizeof *frames);

    if (!thread || !frames) {
        evlog_release(batch->context, thread);
        evlog_release(batch->context, frames);
        return NULL;
    }
    thread->frames = frames;
    thread->frame_capacity = FIRST_FRAME_CAPACITY;
    thread->info =
        (struct evlog_thread){.process = process,
                              .name = thread->name,
                              .tid = tid,
                              .date_offset_ns = process->start_date_ns == EVLOG_UNKNOWN
                                                    ? EVLOG_UNKNOWN
                                                    : process->start_date_ns - process->offset_ns};
    thread->cpu_ns = thread->edge_cpu_ns = -1;
    TAILQ_INSERT_TAIL(&batch->alive, thread, link);
    return thread;
}

static void show(struct batch *batch, struct traced_thread *thread, int64_t time_ns)
{
    thread->visible = true;
    if (!thread->announced) {
        struct evlog_event *start = batch_add(batch, thread, time_ns, EVLOG_THREAD_START);

        start->value = thread->start_cpu_ns;
        start->depth = 0;
        thread->announced = true;
        thread->info.index = batch->announced++;
    }
    if (thread->edge_cpu_ns >= 0) {
        evlog_traced_cpu(batch, thread, time_ns, thread->edge_cpu_ns, 0);
        batch->events[batch->count - 1].depth = 0;
    }
    for (uint32_t depth = 0; depth < thread->depth && !thread->stopped; depth++) {
        emit_phase(batch, thread, time_ns, EVLOG_BEGIN, depth)->flags |=
            EVLOG_IMPLIED | EVLOG_CLIPPED;
        if (thread->frames[depth].begin_ns >= 0)
            thread->frames[depth].begin_ns = time_ns;
    }
    evlog_pairs_show(batch, thread, time_ns);
}

static void hide(struct batch *batch, struct traced_thread *thread, int64_t time_ns)
{
    evlog_pairs_stop(batch, thread, time_ns, EVLOG_CLIPPED);
    for (uint32_t depth = thread->depth; depth && !thread->stopped; depth--)
        emit_phase(batch, thread, time_ns, EVLOG_END, depth - 1)->flags |=
            EVLOG_IMPLIED | EVLOG_CLIPPED;
    thread->visible = false;
}

void evlog_traced_review(struct batch *batch, struct traced_thread *thread, int64_t time_ns)
{
    bool wanted = batch->window_open &&
                  evlog_filter_wants_thread(batch->filter, thread->info.tid, thread->name);

    if (wanted && !thread->visible)
        show(batch, thread, time_ns);
    else if (!wanted && thread->visible)
        hide(batch, thread, time_ns);
    thread->start_cpu_ns = 0;
    thread->edge_cpu_ns = -1;
}

bool evlog_traced_rename(struct batch *batch, struct traced_thread *thread, struct span name)
{
    char text[sizeof thread->name] = "";

    put_bytes((uint8_t *)text, name.data, smaller(name.size, MAX_THREAD_NAME_SIZE));
    if (strcmp(text, thread->name) == 0)
        return true;
    if (thread->announced && batch->count) {
        batch->full = true;
        return false;
    }
    memcpy(thread->name, text, sizeof text);
    thread->selection.renamed = true;
    return true;
}

static bool grow_frames(struct batch *batch, struct traced_thread *thread)
{
    if (thread->depth == MAX_DEPTH) {
        evlog_fail(batch->context, -E2BIG,
                   "%s: thread %" PRIu32 " has more than the limit of %d phases open",
                   thread->info.process->path, thread->info.tid, MAX_DEPTH);
        return false;
    }

    uint32_t capacity = 2 * thread->depth;
    struct frame *frames = evlog_allocate(batch->context, capacity * sizeof *frames);

    if (!frames)
        return false;
    put_bytes((uint8_t *)frames, thread->frames, thread->depth * sizeof *frames);
    evlog_release(batch->context, thread->frames);
    thread->frames = frames;
    thread->frame_capacity = capacity;
    return true;
}

bool evlog_traced_push(struct batch *batch, struct traced_thread *thread,
                       const struct evlog_name *name, int64_t begin_ns)
{
    if (thread->depth == thread->frame_capacity && !grow_frames(batch, thread))
        return false;
    thread->frames[thread->depth].name = name;
    thread->frames[thread->depth++].begin_ns = begin_ns;
    return true;
}

static bool is_crossed(const struct frame *frame)
{
    return frame->begin_ns >= 0 && frame->crossed_mark == frame->begin_ns + 1;
}

/* Ends the phases above a depth with no duration. The caller drops or resumes their frames. */
static void cut_short(struct batch *batch, struct traced_thread *thread, int64_t time_ns,
                      uint32_t depth, unsigned flags)
{
    for (uint32_t at = thread->depth; at > depth && !thread->stopped; at--) {
        struct frame *frame = &thread->frames[at - 1];
        struct evlog_event *event = emit_phase(batch, thread, time_ns, EVLOG_END, at - 1);

        event->value = EVLOG_UNKNOWN;
        event->flags |= EVLOG_IMPLIED | flags;
        if (is_crossed(frame))
            event->flags |= EVLOG_CROSSED;
        else if (frame->begin_ns != BEGIN_UNCLOSED)
            event->flags |= EVLOG_UNCLOSED;
        frame->begin_ns = thread->visible ? BEGIN_UNCLOSED : BEGIN_RESUMED;
    }
}

void evlog_traced_unwind(struct batch *batch, struct traced_thread *thread, int64_t time_ns,
                         uint32_t depth)
{
    cut_short(batch, thread, time_ns, depth, 0);
    thread->depth = depth;
}

void evlog_traced_stop(struct batch *batch, struct traced_thread *thread, int64_t time_ns)
{
    evlog_pairs_stop(batch, thread, time_ns, EVLOG_RESUMED);
    cut_short(batch, thread, time_ns, 0, 0);
    thread->stopped = true;
    thread->activities.size = 0;
    thread->next_flags = 0;
}

static void count_unseen(struct batch *batch, const struct evlog_name *why)
{
    struct map_entry *entry = evlog_put(batch->context, &batch->unseen, why->index, 0);
    const struct evlog_name **place =
        entry && !entry->number++
            ? APPEND(batch->context, &batch->unseen_reasons, const struct evlog_name *)
            : NULL;

    if (place)
        *place = why;
    batch->context->overview.unseen++;
}

void evlog_batch_remark(const struct batch *batch)
{
    const struct buffer *reasons = &batch->unseen_reasons;

    for (size_t i = 0; i < BUFFER_COUNT(reasons, const struct evlog_name *); i++) {
        const struct evlog_name *why = BUFFER_ITEMS(reasons, const struct evlog_name *)[i];
        uint64_t count = map_find(&batch->unseen, why->index, 0)->number;

        evlog_remark(batch->context, "events are missing in %" PRIu64 " place%s%s%s", count,
                     count == 1 ? "" : "s", why->length ? ": " : "", why->text);
    }
}

void evlog_traced_lose(struct batch *batch, struct traced_thread *thread, int64_t time_ns,
                       struct span why, int64_t count, unsigned flags)
{
    const struct evlog_name *name = evlog_names_get(batch->names, why, span_of(""));
    uint64_t *dropped = &batch->context->overview.dropped;

    if (!name)
        return;
    evlog_traced_stop(batch, thread, time_ns);

    struct evlog_event *event = batch_add(batch, thread, time_ns, EVLOG_LOST);
    event->name = name;
    event->value = count;
    event->flags = (uint16_t)flags;
    if (flags & EVLOG_UNSEEN)
        count_unseen(batch, name);
    if (thread->visible)
        evlog_pairs_note_loss(batch, thread);
    if (thread->visible && count > 0 && !flags)
        *dropped = smaller(*dropped + (uint64_t)count, INT64_MAX);
}

void evlog_traced_drop(struct batch *batch, struct traced_thread *thread, int64_t time_ns,
                       enum loss_reason reason, int64_t count)
{
    static const uint64_t reasons[] = {LOSS_FULL,      LOSS_WRITE,    LOSS_TOO_LARGE, LOSS_NAMES,
                                       LOSS_REENTERED, LOSS_TOO_DEEP, LOSS_NO_MEMORY};
    _Static_assert(sizeof reasons / sizeof *reasons == LOSS_REASONS, "each reason has a word");

    evlog_traced_lose(batch, thread, time_ns, span_of(loss_name(reason)), count, 0);
    if (thread->visible && !batch->context->failure) {
        batch->events[batch->count - 1].payload = (const uint8_t *)&reasons[reason];
        batch->events[batch->count - 1].size = sizeof *reasons;
    }
}

void evlog_traced_cut_off(struct batch *batch, struct traced_thread *thread, int64_t time_ns,
                          const char *why, unsigned flags)
{
    evlog_pairs_stop(batch, thread, time_ns, EVLOG_RESUMED | flags);
    cut_short(batch, thread, time_ns, 0, flags);
    thread->stopped = true;
    evlog_traced_lose(batch, thread, time_ns, span_of(why), EVLOG_UNKNOWN, EVLOG_MISSING);
}

void evlog_traced_resume(struct batch *batch, struct traced_thread *thread, int64_t time_ns,
                         uint32_t depth)
{
    for (depth = thread->stopped ? 0 : depth; depth < thread->depth; depth++)
        emit_phase(batch, thread, time_ns, EVLOG_BEGIN, depth)->flags |= EVLOG_IMPLIED;
    thread->stopped = false;
}

static struct evlog_event *begin_phase(struct batch *batch, struct traced_thread *thread,
                                       const struct raw_event *raw)
{
    struct evlog_event *event = batch_add_raw(batch, thread, raw);

    if (evlog_traced_push(batch, thread, event->name, event->time_ns))
        thread->frames[thread->depth - 1].opener.event = event;
    batch_note_begins(batch, thread);
    return event;
}

/* An end that has a name keeps it, since that gives its own place and layout. */
static struct evlog_event *end_phase(struct batch *batch, struct traced_thread *thread,
                                     const struct raw_event *raw)
{
    uint32_t depth = thread->depth;

    while (depth && raw->name && thread->frames[depth - 1].name->index != raw->name->index)
        depth--;
    if (!depth) {
        struct evlog_event *event = batch_add_raw(batch, thread, raw);

        event->value = EVLOG_UNKNOWN;
        event->flags = EVLOG_UNMATCHED;
        return event;
    }
    evlog_traced_unwind(batch, thread, raw->time_ns, depth);

    struct evlog_event *event = emit_phase(batch, thread, raw->time_ns, EVLOG_END, --thread->depth);
    if (raw->name) {
        event->name = raw->name;
        event->payload = raw->payload.size ? raw->payload.data : event->payload;
        event->size = (uint32_t)raw->payload.size;
    }
    return event;
}

static void mark(struct traced_thread *thread, struct evlog_event *event)
{
    event->flags = thread->next_flags | (event->flags & (EVLOG_UNMATCHED | EVLOG_RECURSIVE));
    thread->next_flags = 0;
    if (event->kind == EVLOG_END && event->flags & (EVLOG_UNCLOSED | EVLOG_RESUMED | EVLOG_CROSSED))
        event->value = EVLOG_UNKNOWN;
    if (event->kind == EVLOG_BEGIN && event->flags & EVLOG_RESUMED && thread->depth)
        thread->frames[thread->depth - 1].begin_ns = BEGIN_RESUMED;
}

void evlog_traced_event(struct batch *batch, struct traced_thread *thread,
                        const struct raw_event *raw)
{
    const struct kind *kind = kind_of(raw->kind);

    if (thread->next_flags == (EVLOG_IMPLIED | EVLOG_UNCLOSED) && kind->group != GROUP_PHASE) {
        thread->next_flags = 0;
        evlog_pair_give_up(batch, thread, raw);
        return;
    }

    struct evlog_event *event = raw->kind == EVLOG_BEGIN      ? begin_phase(batch, thread, raw)
                                : raw->kind == EVLOG_END      ? end_phase(batch, thread, raw)
                                : kind->opens || kind->opener ? evlog_pair(batch, thread, raw)
                                                              : batch_add_raw(batch, thread, raw);

    if (thread->next_flags)
        mark(thread, event);
}

void evlog_traced_set_aside(struct traced_thread *thread, const struct evlog_name *name,
                            int64_t end_ns, int64_t duration_ns)
{
    struct frame *nearest = NULL;
    int64_t begin_ns = later(end_ns - duration_ns, 0);
    /* The writer works the duration out from an estimate of its clock's rate. */
    int64_t least_ns = duration_ns / 100 + 1000;

    for (struct frame *frame = thread->frames; frame < thread->frames + thread->depth; frame++) {
        int64_t error_ns = later(frame->begin_ns, begin_ns) - earlier(frame->begin_ns, begin_ns);

        if (frame->name->index == name->index && error_ns <= least_ns && !is_crossed(frame)) {
            nearest = frame;
            least_ns = error_ns;
        }
    }
    if (nearest)
        nearest->crossed_mark = nearest->begin_ns + 1;
}

void evlog_traced_late_end(struct batch *batch, struct traced_thread *thread,
                           const struct raw_event *raw)
{
    struct evlog_event *begin = batch_add(batch, thread, raw->time_ns, EVLOG_BEGIN);

    begin->name = raw->name;
    begin->flags = EVLOG_IMPLIED | EVLOG_CROSSED;

    struct evlog_event *end = batch_add_raw(batch, thread, raw);
    end->opener = begin;
    end->flags = EVLOG_CROSSED | (thread->next_flags & EVLOG_CLIPPED);
    thread->next_flags = 0;
    if (batch->from_ns && end->value > raw->time_ns - batch->from_ns) {
        end->value = raw->time_ns - batch->from_ns;
        end->flags |= EVLOG_CLIPPED;
    }
}

void evlog_traced_cpu(struct batch *batch, struct traced_thread *thread, int64_t time_ns,
                      int64_t cpu_ns, int64_t core_wait_ns)
{
    thread->core_wait_ns = later(thread->core_wait_ns, core_wait_ns);
    if (cpu_ns < 0 || !batch->wants_cpu)
        return;
    thread->cpu_ns = later(thread->cpu_ns, cpu_ns);
    thread->cpu_time_ns = time_ns;

    int64_t *words = batch->count < BATCH_SIZE ? batch->cpu_words[batch->count] : NULL;
    struct evlog_event *event = batch_add(batch, thread, time_ns, EVLOG_CPU);

    event->value = thread->cpu_ns;
    if (words && thread->core_wait_ns) {
        words[0] = thread->cpu_ns;
        words[1] = thread->core_wait_ns;
        event->payload = (const uint8_t *)words;
        event->size = sizeof *batch->cpu_words;
    }
}

void evlog_traced_end(struct batch *batch, struct traced_thread *thread, int64_t time_ns,
                      unsigned flags)
{
    evlog_pairs_stop(batch, thread, time_ns, flags);
    if (flags & EVLOG_CLIPPED)
        hide(batch, thread, time_ns);
    else
        cut_short(batch, thread, time_ns, 0, flags);
    thread->depth = 0;
    thread->visible = thread->announced;
    batch_add(batch, thread, time_ns, EVLOG_THREAD_END)->flags = flags & EVLOG_CUT_OFF;
    TAILQ_REMOVE(&batch->alive, thread, link);
    TAILQ_INSERT_TAIL(&batch->ended, thread, link);
    batch->ended_count++;
}

static void free_thread(struct batch *batch, struct thread_list *list, struct traced_thread *thread)
{
    TAILQ_REMOVE(list, thread, link);
    for (uint32_t depth = 0; depth < thread->frame_capacity; depth++)
        evlog_opener_free(&batch->openers, &thread->frames[depth].opener);
    evlog_release_buffer(batch->context, &thread->activities);
    evlog_release_buffer(batch->context, &thread->selection.phases);
    evlog_release(batch->context, thread->frames);
    evlog_release(batch->context, thread->reader);
    evlog_release(batch->context, thread);
}

/*
 * Copies the begins of open phases out of the batch, innermost first. It stops at one that has been
 * copied already, since the phases around that one are older and so have been too.
 */
static void keep_begins(struct batch *batch, struct traced_thread *thread)
{
    uint32_t depth = thread->visible && !thread->stopped ? thread->depth : 0;

    while (depth && evlog_opener_keep(&batch->openers, &thread->frames[depth - 1].opener))
        depth--;
    thread->has_begins = false;
}

void evlog_batch_sweep(struct batch *batch)
{
    for (; batch->with_begins; batch->with_begins = batch->with_begins->next_with_begins)
        keep_begins(batch, batch->with_begins);
    evlog_slots_keep(&batch->openers);
    for (struct traced_thread *thread;
         (thread = TAILQ_FIRST(&batch->ended)) && !thread->selection.held;)
        free_thread(batch, &batch->ended, thread);
    batch->ended_count = 0;
}

void evlog_batch_free(struct batch *batch)
{
    while (!TAILQ_EMPTY(&batch->alive))
        free_thread(batch, &batch->alive, TAILQ_FIRST(&batch->alive));
    while (!TAILQ_EMPTY(&batch->ended))
        free_thread(batch, &batch->ended, TAILQ_FIRST(&batch->ended));
    evlog_release_map(batch->context, &batch->unseen);
    evlog_release_buffer(batch->context, &batch->unseen_reasons);
    evlog_release_map(batch->context, &batch->placed_names);
    evlog_slots_free(&batch->openers);
    evlog_release_map(batch->context, &batch->tasks.slots);
    evlog_release_map(batch->context, &batch->tasks.last_losses);
}
