/*
 * audit [--follow] TRACE: checks that each numbered event is as it was emitted and where it should
 * be, and that each gap is as long as the trace says. Prints what it found as JSON.
 */
#include "numbered.h"

#include <evlog/reader.h>

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_TALLIES 32
#define CHECK(condition) ((condition) ? (void)0 : refute(#condition, event))

struct thread {
    bool has_lane;
    bool in_step; /* `next` is known */
    uint64_t lane;
    uint64_t first; /* the number of the first event that is read or counted as dropped */
    uint64_t next;
    uint64_t read;
    uint64_t dropped;
    int64_t time_ns;
};

struct tally {
    const char *name;
    uint64_t count;
};

static struct tally others[MAX_TALLIES], losses[MAX_TALLIES];
static uint64_t unplaced, missing, last_date;

static _Noreturn void refute(const char *condition, const struct evlog_event *event)
{
    const struct thread *thread = event->thread->user;

    fprintf(stderr, "not so: %s, at '%s' of kind %d, where lane %" PRIu64 " expects %" PRIu64 "\n",
            condition, event->name->text, event->kind, thread->lane, thread->next);
    _Exit(1);
}

static void add(struct tally *tally, const char *name, uint64_t count)
{
    for (size_t i = 2; i < MAX_TALLIES && tally->name && strcmp(tally->name, name) != 0; i++)
        tally++;
    tally->name = name;
    tally->count += count;
}

static bool is_named(const struct evlog_event *event, const char *prefix, uint64_t number)
{
    char name[32];

    snprintf(name, sizeof name, "%s%" PRIu64, prefix, number);
    return strcmp(event->name->text, name) == 0;
}

/* Returns TURNS for an event that is not a numbered one. */
static enum turn turn_of(const struct evlog_event *event)
{
    static const struct {
        enum evlog_kind kind;
        const char *start;
    } turns[TURNS] = {{EVLOG_BEGIN, "step"},     {EVLOG_MESSAGE, "sample"},
                      {EVLOG_COUNTER, "count"},  {EVLOG_MESSAGE, "name-"},
                      {EVLOG_TEXT, "text %llu"}, {EVLOG_MESSAGE, "blob"},
                      {EVLOG_TASK_STEP, "task"}, {EVLOG_END, "step"}};
    size_t i = 0;

    while (i < TURNS && (turns[i].kind != event->kind ||
                         strncmp(event->name->text, turns[i].start, strlen(turns[i].start)) != 0))
        i++;
    return (enum turn)i;
}

static void check_content(const struct evlog_event *event, enum turn turn, uint64_t label)
{
    static uint8_t blob[EVLOG_MAX_PAYLOAD];

    CHECK(label % TURNS == turn);
    if (turn == TURN_SAMPLE)
        CHECK(event->size == 16 && evlog_event_word(event, 1) == scramble(label));
    else if (turn == TURN_NAMED)
        CHECK(event->size == 16 && is_named(event, "name-", evlog_event_word(event, 1)));
    else if (turn == TURN_BLOB)
        CHECK(event->size == make_blob(blob, label) && !memcmp(event->payload, blob, event->size));
}

static void take_numbered(struct thread *thread, const struct evlog_event *event, enum turn turn)
{
    if (turn == TURN_END) {
        CHECK(!thread->in_step || thread->next % TURNS == TURN_END);
    } else {
        bool has_value = turn == TURN_COUNTER || turn == TURN_TASK;
        uint64_t label = has_value ? (uint64_t)event->value : evlog_event_word(event, 0);
        uint64_t lane = label >> NUMBER_BITS, number = label - label_of(lane, 0);

        check_content(event, turn, label);
        CHECK(thread->in_step ? number == thread->next : number >= thread->next);
        CHECK(!thread->has_lane || lane == thread->lane);
        if (!thread->has_lane)
            thread->first = number - thread->next;
        thread->has_lane = thread->in_step = true;
        thread->lane = lane;
        thread->next = number;
    }
    thread->next++;
    thread->read++;
}

static void take_loss(struct thread *thread, const struct evlog_event *event)
{
    const char *why = event->name->text;

    if (event->flags & EVLOG_MISSING) {
        missing++;
        thread->in_step = false;
        return;
    }
    add(losses, why, (uint64_t)event->value);
    /* The other reasons are for events that are not numbered ones. */
    if (!strcmp(why, "buffers full") || !strcmp(why, "write failed")) {
        thread->next += (uint64_t)event->value;
        thread->dropped += (uint64_t)event->value;
    }
}

static void finish_thread(struct thread *thread, const struct evlog_event *event)
{
    if (thread->has_lane)
        printf("{\"lane\": %" PRIu64 ", \"tid\": %" PRIu32 ", \"first\": %" PRIu64
               ", \"next\": %" PRIu64 ", \"read\": %" PRIu64 ", \"dropped\": %" PRIu64 "}\n",
               thread->lane, event->thread->tid, thread->first, thread->next, thread->read,
               thread->dropped);
    else
        unplaced += thread->next;
    free(thread);
}

static void take(const struct evlog_event *event)
{
    if (event->kind == EVLOG_THREAD_START)
        event->thread->user = calloc(1, sizeof(struct thread));

    struct thread *thread = event->thread->user;
    enum turn turn = turn_of(event);

    CHECK(event->time_ns >= thread->time_ns);
    thread->time_ns = event->time_ns;
    last_date = (uint64_t)event->time_ns + (uint64_t)event->thread->date_offset_ns;
    if (event->kind == EVLOG_THREAD_END) {
        finish_thread(thread, event);
    } else if (event->kind == EVLOG_LOST) {
        take_loss(thread, event);
    } else if (event->kind > EVLOG_LOST || event->flags & EVLOG_IMPLIED) {
        return;
    } else if (turn < TURNS) {
        take_numbered(thread, event, turn);
    } else if (!strncmp(event->name->text, "distinct-", 9)) {
        CHECK(is_named(event, "distinct-", (uint64_t)event->value));
        add(others, "distinct", 1);
    } else {
        add(others, event->name->text, 1);
    }
}

static void print_tallies(const char *key, const struct tally *tallies)
{
    printf("\"%s\": {", key);
    for (const struct tally *tally = tallies; tally->name; tally++)
        printf("%s\"%s\": %" PRIu64, tally == tallies ? "" : ", ", tally->name, tally->count);
    printf("}, ");
}

static void print_totals(const struct evlog_reader *reader)
{
    const struct evlog_process *process = evlog_reader_process(reader, 0);
    const char *remark = evlog_reader_remark(reader, 0);

    printf("{");
    print_tallies("others", others);
    print_tallies("losses", losses);
    printf("\"unplaced\": %" PRIu64 ", \"missing\": %" PRIu64 ", \"status\": \"%s\", "
           "\"pid\": %" PRIu32 ", \"clock\": \"%s\", \"start_date_ns\": %" PRId64
           ", \"start_monotonic_ns\": %" PRId64 ", \"last_date_ns\": %" PRIu64
           ", \"remark\": \"%s\"}\n",
           unplaced, missing, evlog_status_name(evlog_reader_overview(reader)->status),
           process->pid, process->clock, process->start_date_ns, process->start_monotonic_ns,
           last_date, remark ? remark : "");
}

int main(int argc, char **argv)
{
    struct evlog_reader *reader = evlog_reader_new();
    const struct evlog_event *events;
    int count;

    evlog_reader_add_path(reader, argv[argc - 1]);
    evlog_reader_start(reader, argc > 2 ? EVLOG_READ_FOLLOW : 0);
    if (argc > 2)
        dprintf(1, "following\n");
    while ((count = evlog_reader_next(reader, &events)) > 0 || count == -EAGAIN)
        for (int i = 0; i < count; i++)
            take(&events[i]);
    if (count < 0)
        fprintf(stderr, "%s\n", evlog_reader_error(reader));
    else
        print_totals(reader);
    evlog_reader_free(reader);
    return count < 0;
}
