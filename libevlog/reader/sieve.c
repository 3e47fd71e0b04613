#include "reader/sieve.h"

/* Not an event: the lane's name from here on. */
#define KIND_RENAME 0

struct held {
    struct evlog_event event;
    enum verdict verdict;
    struct held *opener; /* whose verdict a task's step shares, or NULL */
    unsigned uses;       /* by a list, by what is open, and by steps */
    bool is_listed;      /* among those held */
    TAILQ_ENTRY(held) link;
    uint8_t payload[];
};

/* A phase, call or lock wait that is open on a lane. */
struct opening {
    struct held *held; /* NULL if the verdict was clear at once */
    int64_t lock;
    uint8_t kind;
    bool stays;
};

static struct lane *lane_of(const struct evlog_event *event)
{
    return (struct lane *)event->thread;
}

void evlog_sieve_init(struct sieve *sieve, struct context *context, struct filter *filter)
{
    *sieve = (struct sieve){.context = context, .filter = filter};
    TAILQ_INIT(&sieve->held);
    TAILQ_INIT(&sieve->given);
}

static void let_go(struct sieve *sieve, struct held *held)
{
    while (held && !--held->uses) {
        struct held *opener = held->opener;

        evlog_release(sieve->context, held);
        held = opener;
    }
}

static struct held *append(struct sieve *sieve, const struct evlog_event *event,
                           enum verdict verdict)
{
    struct held *held = evlog_allocate(sieve->context, sizeof *held + event->size);

    if (!held)
        return NULL;
    held->event = *event;
    held->event.payload = memcpy(held->payload, event->payload, event->size);
    held->verdict = verdict;
    held->uses = 1;
    held->is_listed = true;
    TAILQ_INSERT_TAIL(&sieve->held, held, link);
    lane_of(event)->sieve.held++;
    return held;
}

static struct held *hold(struct sieve *sieve, const struct evlog_event *event, enum verdict verdict)
{
    struct lane *lane = lane_of(event);

    if (lane->sieve.renamed)
        append(sieve,
               &(struct evlog_event){.thread = event->thread,
                                     .payload = (const uint8_t *)lane->name,
                                     .size = sizeof lane->name,
                                     .kind = KIND_RENAME},
               VERDICT_YES);
    lane->sieve.renamed = false;
    return append(sieve, event, verdict);
}

static void unlist(struct sieve *sieve, struct held *held)
{
    TAILQ_REMOVE(&sieve->held, held, link);
    held->is_listed = false;
    lane_of(&held->event)->sieve.held--;
}

/* With no duration, it is known only to have lasted until `time_ns`. Returns whether it stays. */
static bool decide(struct sieve *sieve, struct held *opener, int64_t time_ns, bool has_duration)
{
    int64_t ns = later(time_ns - opener->event.time_ns, 0);

    if (opener->verdict == VERDICT_OPEN)
        opener->verdict = evlog_filter_test(sieve->filter, &opener->event,
                                            (struct duration_range){ns, has_duration ? ns : NEVER});

    bool stays = opener->verdict == VERDICT_YES;
    if (!stays) {
        opener->verdict = VERDICT_NO;
        if (opener->is_listed) {
            unlist(sieve, opener);
            opener->uses--;
        }
    }
    let_go(sieve, opener);
    return stays;
}

static enum verdict test_alone(struct sieve *sieve, const struct evlog_event *event)
{
    return evlog_filter_test(sieve->filter, event, NO_DURATION);
}

static enum verdict test_opener(struct sieve *sieve, const struct evlog_event *event,
                                struct held **held)
{
    enum verdict verdict =
        evlog_filter_test(sieve->filter, event, (struct duration_range){0, NEVER});

    *held = verdict == VERDICT_OPEN ? hold(sieve, event, verdict) : NULL;
    if (*held)
        (*held)->uses++;
    return verdict;
}

static enum verdict open_on_lane(struct sieve *sieve, const struct evlog_event *event)
{
    struct opening *opening = APPEND(sieve->context, &lane_of(event)->sieve.open, struct opening);

    if (!opening)
        return VERDICT_NO;

    enum verdict verdict = test_opener(sieve, event, &opening->held);
    opening->lock = event->kind == EVLOG_LOCK_WAIT ? event->value : 0;
    opening->kind = event->kind;
    opening->stays = verdict == VERDICT_YES;
    return verdict;
}

static enum verdict close_on_lane(struct sieve *sieve, const struct evlog_event *event,
                                  enum evlog_kind kind)
{
    struct buffer *open = &lane_of(event)->sieve.open;
    struct opening *openings = BUFFER_ITEMS(open, struct opening);
    size_t count = BUFFER_COUNT(open, struct opening);
    int64_t lock = kind == EVLOG_LOCK_WAIT ? event->value : 0;

    for (size_t i = count; i-- && (kind == EVLOG_BEGIN || count - i <= MAX_HOLDS);) {
        struct opening opening = openings[i];

        if (opening.kind != kind || opening.lock != lock)
            continue;
        memmove(openings + i, openings + i + 1, (count - i - 1) * sizeof opening);
        open->size -= sizeof opening;
        if (opening.held)
            opening.stays = decide(sieve, opening.held, event->time_ns,
                                   kind != EVLOG_BEGIN || event->value != EVLOG_UNKNOWN);
        return opening.stays ? VERDICT_YES : VERDICT_NO;
    }
    return test_alone(sieve, event);
}

/* The lane's phases have had their ends by now. */
static void abandon_lane(struct sieve *sieve, struct lane *lane, int64_t time_ns)
{
    for (size_t i = 0; i < BUFFER_COUNT(&lane->sieve.open, struct opening); i++) {
        struct held *held = BUFFER_ITEMS(&lane->sieve.open, struct opening)[i].held;

        if (held)
            decide(sieve, held, time_ns, false);
    }
    lane->sieve.open.size = 0;
}

static enum verdict test_task(struct sieve *sieve, const struct evlog_event *event)
{
    uint64_t key = (uint64_t)event->thread->process->index << 32 | event->name->index;
    struct map_entry *entry = map_find(&sieve->tasks, key, (uint64_t)event->value);
    struct held *opener = entry ? entry->pointer : NULL;

    if (opener && event->kind == EVLOG_TASK_STEP) {
        struct held *step = hold(sieve, event, VERDICT_OPEN);

        if (step) {
            step->opener = opener;
            opener->uses++;
        }
        return VERDICT_OPEN;
    }
    if (opener) {
        evlog_map_remove(&sieve->tasks, entry);
        if (decide(sieve, opener, event->time_ns, event->kind == EVLOG_TASK_END) &&
            event->kind == EVLOG_TASK_END)
            return VERDICT_YES;
    }
    if (event->kind != EVLOG_TASK_BEGIN)
        return test_alone(sieve, event);

    enum verdict verdict = test_opener(sieve, event, &opener);
    if (opener && (entry = evlog_put(sieve->context, &sieve->tasks, key, (uint64_t)event->value)))
        entry->pointer = opener;
    else
        let_go(sieve, opener);
    return verdict;
}

/* An event whose verdict is open has been held. */
static enum verdict test(struct sieve *sieve, const struct evlog_event *event)
{
    enum evlog_kind kind = event->kind;

    if (kind == EVLOG_LOST || kind == EVLOG_THREAD_END)
        abandon_lane(sieve, lane_of(event), event->time_ns);
    if (kind >= EVLOG_LOST)
        return VERDICT_YES;
    if (kind == EVLOG_BEGIN)
        return open_on_lane(sieve, event);
    if (kind == EVLOG_END && !(event->flags & EVLOG_UNMATCHED))
        return close_on_lane(sieve, event, EVLOG_BEGIN);
    if (!sieve->timed)
        return test_alone(sieve, event);
    if (kind == EVLOG_CALL_BEGIN || kind == EVLOG_LOCK_WAIT)
        return open_on_lane(sieve, event);
    if (kind == EVLOG_CALL_END)
        return close_on_lane(sieve, event, EVLOG_CALL_BEGIN);
    if (kind == EVLOG_LOCK_ACQUIRED || kind == EVLOG_LOCK_FAILED)
        return close_on_lane(sieve, event, EVLOG_LOCK_WAIT);
    return kind >= EVLOG_TASK_BEGIN && kind <= EVLOG_TASK_END ? test_task(sieve, event)
                                                              : test_alone(sieve, event);
}

/* Counts the depth anew, among the phases that stay. Returns whether the kind is wanted. */
static bool finish(const struct filter *filter, struct evlog_event *event)
{
    struct lane_sieve *lane = &lane_of(event)->sieve;
    bool shows_phases =
        filter_wants_kind(filter, EVLOG_BEGIN) || filter_wants_kind(filter, EVLOG_END);

    lane->depth -= shows_phases && event->kind == EVLOG_END && !(event->flags & EVLOG_UNMATCHED);
    event->depth = (uint16_t)lane->depth;
    lane->depth += shows_phases && event->kind == EVLOG_BEGIN;
    return event->kind >= EVLOG_LOST || filter_wants_kind(filter, event->kind);
}

size_t evlog_sieve_pass(struct sieve *sieve, struct evlog_event *events, size_t count)
{
    size_t kept = 0;

    for (struct evlog_event *event = events; event < events + count; event++) {
        if (sieve->context->failure || test(sieve, event) != VERDICT_YES)
            continue;
        if (sieve->timed)
            hold(sieve, event, VERDICT_YES);
        else if (finish(sieve->filter, event))
            events[kept++] = *event;
    }
    if (count)
        sieve->now_ns = later(sieve->now_ns, events[count - 1].time_ns);
    return kept;
}

static enum verdict verdict_by_now(struct sieve *sieve, struct held *held, bool at_end)
{
    struct held *opener = held->opener ? held->opener : held;

    if (opener->verdict == VERDICT_OPEN)
        opener->verdict = evlog_filter_test(
            sieve->filter, &opener->event,
            (struct duration_range){sieve->now_ns - opener->event.time_ns, NEVER});
    if (opener->verdict == VERDICT_OPEN && at_end)
        opener->verdict = VERDICT_NO;
    return opener->verdict;
}

static void free_list(struct sieve *sieve, struct held_list *list)
{
    for (struct held *held; (held = TAILQ_FIRST(list));) {
        TAILQ_REMOVE(list, held, link);
        held->is_listed = false;
        let_go(sieve, held);
    }
}

size_t evlog_sieve_release(struct sieve *sieve, struct evlog_event *events, bool at_end)
{
    size_t count = 0;

    free_list(sieve, &sieve->given);
    for (struct held *held; count < BATCH_SIZE && (held = TAILQ_FIRST(&sieve->held));) {
        struct lane *lane = lane_of(&held->event);
        enum verdict verdict = verdict_by_now(sieve, held, at_end);
        bool renames = held->event.kind == KIND_RENAME;

        if (verdict == VERDICT_OPEN || (renames && count))
            break;
        unlist(sieve, held);
        TAILQ_INSERT_TAIL(&sieve->given, held, link);
        if (renames) {
            memcpy(lane->sieve.name, held->payload, sizeof lane->sieve.name);
        } else if (verdict == VERDICT_YES) {
            lane->thread.name = lane->sieve.name;
            events[count] = held->event;
            count += finish(sieve->filter, &events[count]);
        }
    }
    return count;
}

static void abandon_lanes(struct sieve *sieve, struct lane_list *list)
{
    struct lane *lane;

    TAILQ_FOREACH(lane, list, link)
    abandon_lane(sieve, lane, 0);
}

void evlog_sieve_free(struct sieve *sieve, struct lanes *lanes)
{
    free_list(sieve, &sieve->held);
    free_list(sieve, &sieve->given);
    abandon_lanes(sieve, &lanes->alive);
    abandon_lanes(sieve, &lanes->ended);
    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&sieve->tasks, entry));)
        let_go(sieve, entry->pointer);
    evlog_map_free(&sieve->tasks);
}
