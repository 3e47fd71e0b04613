#include "workload.h"

#include "base/hash.h"
#include "format/record.h"

#include <check.h>
#include <evlog.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define NAME_COUNT 40
#define DEEPEST 60
#define FORMAT "%s has %" PRId64 ", or %.3f"

struct actor {
    const struct workload *workload;
    unsigned index;
    unsigned steps;
    unsigned short random[3];
    unsigned open[DEEPEST];
    unsigned depth;
    pthread_barrier_t *finished;
    bool parks;

    /* The latest step. */
    struct evlog_event event;
    char name[4097];
    uint8_t payload[EVLOG_MAX_PAYLOAD];
};

struct audit {
    struct actor actors[MAX_ACTORS];
    unsigned count;
    char text[EVLOG_MAX_TEXT];
};

static unsigned below(struct actor *actor, unsigned bound)
{
    return (unsigned)(nrand48(actor->random) >> 4) % bound;
}

static void start_actor(struct actor *actor, const struct workload *workload, unsigned index)
{
    uint64_t seed = hash_pair(workload->seed, index);

    actor->workload = workload;
    actor->index = index;
    memcpy(actor->random, &seed, sizeof actor->random);
}

/* Two letters tell the names apart. Any bytes follow, in one of them up to the limit. */
static void spell_name(struct actor *actor, unsigned number)
{
    uint64_t bits = hash_pair(actor->workload->seed, number);
    size_t size = number == NAME_COUNT - 1 ? sizeof actor->name - 1 : 2 + bits % 24;

    actor->name[0] = (char)('a' + number / 8);
    actor->name[1] = (char)('a' + number % 8);
    for (size_t i = 2; i < size; i++)
        actor->name[i] = (char)(1 + hash_pair(bits, i) % 255);
    actor->name[size] = '\0';
}

/* Some names keep to one size, so each way of storing payloads is taken. */
static void fill_payload(struct actor *actor, unsigned name)
{
    unsigned largest = actor->workload->largest_payload;
    unsigned size = name % 2 ? name * name % 67 : below(actor, 40);

    if (!below(actor, 200))
        size = below(actor, 4) ? below(actor, largest + 1) : largest;
    for (unsigned i = 0; i < size; i++) {
        const unsigned patterns[] = {below(actor, 256), actor->steps >> i % 4 * 8, i % 3 ? 0 : name,
                                     (uint8_t)RECORD_MARKER[i % RECORD_MARKER_SIZE]};

        actor->payload[i] = (uint8_t)patterns[name / 2 % 4];
    }
    actor->event.size = size;
}

/* Mostly of the innermost phase; else of any name, which may cross phases or match none. */
static unsigned plan_end(struct actor *actor, unsigned name)
{
    unsigned depth = actor->depth;

    if (depth && below(actor, 10))
        name = actor->open[depth - 1];
    while (depth && actor->open[depth - 1] != name)
        depth--;
    actor->event.flags = depth ? 0 : EVLOG_UNMATCHED;
    actor->event.depth = (uint16_t)(actor->depth = depth ? depth - 1 : actor->depth);
    return name;
}

static void plan_step(struct actor *actor)
{
    static const uint8_t kinds[] = {EVLOG_MESSAGE,    EVLOG_MESSAGE,   EVLOG_MESSAGE, EVLOG_BEGIN,
                                    EVLOG_BEGIN,      EVLOG_BEGIN,     EVLOG_BEGIN,   EVLOG_END,
                                    EVLOG_END,        EVLOG_END,       EVLOG_COUNTER, EVLOG_TEXT,
                                    EVLOG_TASK_BEGIN, EVLOG_TASK_STEP, EVLOG_TASK_END};
    struct evlog_event *event = &actor->event;
    unsigned name = below(actor, 1 + below(actor, NAME_COUNT));

    *event = (struct evlog_event){.kind = kinds[below(actor, sizeof kinds)],
                                  .depth = (uint16_t)actor->depth};
    if (event->kind == EVLOG_BEGIN && actor->depth == DEEPEST)
        event->kind = EVLOG_END;
    if (event->kind == EVLOG_MESSAGE || (event->kind == EVLOG_BEGIN && !below(actor, 4)))
        fill_payload(actor, name);
    if (event->kind == EVLOG_BEGIN)
        actor->open[actor->depth++] = name;
    if (event->kind == EVLOG_END)
        name = plan_end(actor, name);
    if (event->kind >= EVLOG_COUNTER)
        event->value = (int64_t)(hash_pair(name, actor->steps) >> below(actor, 64));
    spell_name(actor, name);
    actor->steps++;
}

static void emit_step(const struct actor *actor)
{
    const struct evlog_event *event = &actor->event;

    if (event->kind == EVLOG_MESSAGE)
        evlog_emit(actor->name, actor->payload, event->size);
    else if (event->kind == EVLOG_BEGIN && event->size)
        evlog_begin_with(actor->name, actor->payload, event->size);
    else if (event->kind == EVLOG_BEGIN)
        evlog_begin(actor->name);
    else if (event->kind == EVLOG_END)
        evlog_end(actor->name);
    else if (event->kind == EVLOG_COUNTER)
        evlog_counter(actor->name, event->value);
    else if (event->kind == EVLOG_TEXT)
        evlog_printf(FORMAT, actor->name, event->value, (double)event->value / 7);
    else if (event->kind == EVLOG_TASK_BEGIN)
        evlog_task_begin(actor->name, (uint64_t)event->value);
    else if (event->kind == EVLOG_TASK_STEP)
        evlog_task_step(actor->name, (uint64_t)event->value);
    else
        evlog_task_end(actor->name, (uint64_t)event->value);
}

static void *act(void *argument)
{
    struct actor *actor = argument;
    bool parks = actor->parks;
    char name[16];

    snprintf(name, sizeof name, "actor %u", actor->index);
    evlog_thread_name(name);
    while (actor->steps < actor->workload->steps) {
        plan_step(actor);
        emit_step(actor);
        if (actor->steps % 997 == actor->workload->seed % 997)
            evlog_flush();
    }
    pthread_barrier_wait(actor->finished);
    if (!parks)
        return NULL;
    for (;;)
        pause();
}

void workload_emit(const struct workload *workload, bool parks)
{
    static pthread_barrier_t finished;
    struct actor *actors = calloc(workload->actors, sizeof *actors);
    pthread_t threads[MAX_ACTORS];

    pthread_barrier_init(&finished, NULL, workload->actors + 1);
    for (unsigned i = 0; i < workload->actors; i++) {
        start_actor(&actors[i], workload, i);
        actors[i].finished = &finished;
        actors[i].parks = parks && i % 2 == 0;
        if (pthread_create(&threads[i], NULL, act, &actors[i]))
            abort();
    }
    pthread_barrier_wait(&finished);
    for (unsigned i = 0; i < workload->actors; i++)
        if (!actors[i].parks)
            pthread_join(threads[i], NULL);
    free(actors);
}

struct audit *audit_new(const struct workload *workload, const unsigned *skipped)
{
    struct audit *audit = calloc(1, sizeof *audit);

    audit->count = workload->actors;
    for (unsigned i = 0; i < workload->actors; i++) {
        start_actor(&audit->actors[i], workload, i);
        while (skipped && audit->actors[i].steps < skipped[i])
            plan_step(&audit->actors[i]);
    }
    return audit;
}

int actor_of(const struct evlog_event *event)
{
    const char *name = event->thread->name;

    if (event->kind >= EVLOG_LOST || event->flags & EVLOG_IMPLIED)
        return -1;
    if (strncmp(name, "actor ", 6) != 0 || name[6] < '0' || name[6] >= '0' + MAX_ACTORS)
        ck_abort_msg("there is an event on the thread '%s'", name);
    return name[6] - '0';
}

static bool has_text(struct audit *audit, const struct actor *actor,
                     const struct evlog_event *event)
{
    char expected[2 * sizeof actor->name];
    size_t size = (size_t)snprintf(expected, sizeof expected, FORMAT, actor->name,
                                   actor->event.value, (double)actor->event.value / 7);

    return evlog_event_text(event, audit->text) == size && !memcmp(audit->text, expected, size);
}

static const char *difference(struct audit *audit, const struct actor *actor,
                              const struct evlog_event *event)
{
    const struct evlog_event *expected = &actor->event;

    if (event->kind != expected->kind)
        return "kind";
    if (event->depth != expected->depth || (event->flags & ~EVLOG_RESUMED) != expected->flags)
        return "pairing";
    if (event->kind == EVLOG_TEXT)
        return has_text(audit, actor, event) ? NULL : "text";
    if (strcmp(event->name->text, actor->name) != 0)
        return "name";
    if (event->kind >= EVLOG_COUNTER)
        return event->value == expected->value ? NULL : "value";
    if (event->size != expected->size || memcmp(event->payload, actor->payload, event->size) != 0)
        return "payload";
    return NULL;
}

void audit_event(struct audit *audit, const struct evlog_event *event)
{
    int index = actor_of(event);

    if (event->kind == EVLOG_LOST)
        ck_abort_msg("events are lost: %s", event->name->text);
    if (index < 0)
        return;

    struct actor *actor = &audit->actors[index];
    plan_step(actor);

    const char *wrong = difference(audit, actor, event);
    if (wrong)
        ck_abort_msg("event %u of actor %d has the wrong %s", actor->steps, index, wrong);
}

void audit_finish(struct audit *audit, unsigned steps[MAX_ACTORS])
{
    for (unsigned i = 0; i < audit->count; i++)
        steps[i] = audit->actors[i].steps;
    free(audit);
}
