/* Threads that emit numbered events, and the signals that pester them. */
#include "subject.h"

#include <errno.h>
#include <inttypes.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define MAX_BUSY 64
#define MADE_NAMES 100000
#define NO_LANE UINT64_MAX

static _Thread_local uint64_t my_lane = NO_LANE;
static _Atomic uint64_t named_events, name_period = 4096, burst = 128, ration = UINT64_MAX;

static struct {
    pthread_t thread;
    uint64_t lane;
} busy[MAX_BUSY];
static size_t busy_count;
static _Atomic bool stopping, pestering, resting, racing;
static pthread_t pest;
static sem_t parked;

static uint64_t new_lane(void)
{
    uint64_t lane = atomic_fetch_add_explicit(&ledger->lanes, 1, memory_order_relaxed);

    REQUIRE(lane < MAX_LANES);
    return lane;
}

void forget_lanes(void)
{
    my_lane = NO_LANE;
    busy_count = 0;
}

/* Threads share the names, so one may use a name while another is still adding it. */
static void emit_named(uint64_t label)
{
    uint64_t count = atomic_fetch_add_explicit(&named_events, 1, memory_order_relaxed);
    uint64_t words[] = {label, count / name_period % MADE_NAMES};
    bool is_new = count == words[1] * name_period;
    char name[32];

    snprintf(name, sizeof name, "name-%" PRIu64, words[1]);
    if (is_new)
        enter_stage(STAGE_NAME);
    evlog_emit(name, words, sizeof words);
    if (is_new)
        leave_stage(STAGE_NAME);
}

static void emit_one(uint64_t label, uint8_t *blob)
{
    switch (label % TURNS) {
    case TURN_BEGIN:
        evlog_begin_with("step", &label, sizeof label);
        break;
    case TURN_SAMPLE:
        evlog_emit("sample", (uint64_t[]){label, scramble(label)}, 16);
        break;
    case TURN_COUNTER:
        evlog_counter("count", (int64_t)label);
        break;
    case TURN_NAMED:
        emit_named(label);
        break;
    case TURN_TEXT:
        evlog_printf("text %llu", (unsigned long long)label);
        break;
    case TURN_BLOB:
        evlog_emit("blob", blob, make_blob(blob, label));
        break;
    case TURN_TASK:
        evlog_task_step("task", label);
        break;
    default:
        evlog_end("step");
    }
}

void emit_numbered(uint64_t count)
{
    static _Thread_local uint8_t blob[EVLOG_MAX_PAYLOAD];

    if (my_lane == NO_LANE)
        my_lane = new_lane();

    _Atomic uint64_t *returned = &ledger->returned[my_lane];
    for (uint64_t n = *returned, end = n + count; n < end; n++) {
        emit_one(label_of(my_lane, n), blob);
        atomic_store_explicit(returned, n + 1, memory_order_release);
    }
}

pthread_t start_thread(void *(*run)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 20);
    REQUIRE(pthread_create(&thread, &attributes, run, argument) == 0);
    pthread_attr_destroy(&attributes);
    return thread;
}

STEP(emit)
{
    emit_numbered((uint64_t)number(words[0]));
}

/* Each made name serves this many events. */
STEP(name_period)
{
    name_period = (uint64_t)number(words[0]);
}

static void *run_busy(void *lane)
{
    my_lane = (uintptr_t)lane;
    while (!atomic_load_explicit(&stopping, memory_order_relaxed)) {
        if (ledger->returned[my_lane] >= ration) {
            usleep(200);
            continue;
        }
        emit_numbered(burst);
        /* With no trace they would only keep the test from the CPU. */
        if (racing)
            sched_yield();
        else if (resting || !evlog_enabled())
            usleep(10000);
    }
    return NULL;
}

/* COUNT threads emit until `stop`. */
STEP(start)
{
    for (int64_t i = 0; i < number(words[0]); i++, busy_count++) {
        REQUIRE(busy_count < MAX_BUSY);
        busy[busy_count].lane = new_lane();
        busy[busy_count].thread = start_thread(run_busy, (void *)(uintptr_t)busy[busy_count].lane);
    }
}

/* From now on they leave the CPU after every COUNT events. */
STEP(rest)
{
    burst = (uint64_t)number(words[0]);
    resting = true;
}

/* Each of them idles once it has emitted COUNT events in all. With no COUNT, they go on again. */
STEP(ration)
{
    ration = words[0][0] ? (uint64_t)number(words[0]) : UINT64_MAX;
}

/* Waits until each of them has emitted COUNT more events, or its ration. */
STEP(advance)
{
    uint64_t goals[MAX_BUSY];
    size_t count = busy_count;

    for (size_t i = 0; i < count; i++)
        goals[i] = ledger->returned[busy[i].lane] + (uint64_t)number(words[0]);
    for (size_t i = 0; i < count; i++)
        while (ledger->returned[busy[i].lane] < (goals[i] < ration ? goals[i] : ration))
            usleep(200);
}

static void *open_and_close(void *count)
{
    static _Atomic unsigned attempts;
    char path[32];

    for (uintptr_t i = 0; i < (uintptr_t)count; i++) {
        snprintf(path, sizeof path, "race-%u.evl", ++attempts);

        int result = evlog_open(path, "buffer=64K");
        REQUIRE(result == 0 || result == -EALREADY);
        evlog_counter("racer", 0);
        REQUIRE(evlog_flush() == 0 && evlog_close() == 0);
    }
    return NULL;
}

/* Two threads each open, flush and close COUNT times, while this one makes so many FORKS. */
STEP(race)
{
    pthread_t racers[2];

    racing = true;
    for (size_t i = 0; i < 2; i++)
        racers[i] = start_thread(open_and_close, (void *)(uintptr_t)number(words[0]));
    fork_children(number(words[1]));
    for (size_t i = 0; i < 2; i++)
        pthread_join(racers[i], NULL);
    racing = false;
}

void emit_from_handler(int signal)
{
    atomic_fetch_add_explicit(&ledger->signals_begun, 1, memory_order_relaxed);
    evlog_counter("signal", signal);
    atomic_fetch_add_explicit(&ledger->signals_returned, 1, memory_order_relaxed);
}

static void *run_pest(void *main_thread)
{
    for (size_t i = 0; pestering; i = (i + 1) % (busy_count + 1)) {
        pthread_kill(i < busy_count ? busy[i].thread : *(pthread_t *)main_thread, SIGUSR1);
        usleep(resting || !evlog_enabled() ? 300 : 20);
    }
    return NULL;
}

/* Until `stop`, they and the main thread get signals whose handler emits. */
STEP(pester)
{
    static pthread_t main_thread;

    main_thread = pthread_self();
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = emit_from_handler, .sa_flags = SA_RESTART},
              NULL);
    pestering = true;
    pest = start_thread(run_pest, &main_thread);
}

STEP(stop)
{
    if (atomic_exchange(&pestering, false))
        pthread_join(pest, NULL);
    stopping = true;
    for (; busy_count; busy_count--)
        pthread_join(busy[busy_count - 1].thread, NULL);
    stopping = false;
}

/* Its own name is the only one that is ever off, so the lanes owe every event. */
static void *run_switcher(void *snapshot)
{
    for (unsigned turn = 0;; turn++) {
        evlog_begin("switched");
        enter_stage(STAGE_SWITCH);
        REQUIRE(evlog_enable("switch*", turn % 2) == 0);
        /* The trace may be closing. */
        if (turn % 4 == 3)
            evlog_snapshot(snapshot, NULL);
        leave_stage(STAGE_SWITCH);
        evlog_end("switched");
        usleep(200);
    }
    return NULL;
}

/* From now on a thread switches a name of its own, and takes snapshots to PATH. */
STEP(keep_switching)
{
    pthread_detach(start_thread(run_switcher, strdup(words[0])));
}

/* Pauses and resumes, with events in between that must not show. No lane may be busy. */
STEP(interlude)
{
    enter_stage(STAGE_SWITCH);
    REQUIRE(evlog_pause() == 0);
    evlog_counter("count", -1);
    REQUIRE(evlog_resume() == 0);
    leave_stage(STAGE_SWITCH);
}

static void *run_briefly(void *count)
{
    emit_numbered((uintptr_t)count);
    return NULL;
}

/* THREADS threads, eight at a time, emit COUNT events each and end. */
STEP(churn)
{
    pthread_t threads[8];

    for (int64_t left = number(words[0]); left > 0; left -= 8) {
        size_t count = left < 8 ? (size_t)left : 8;

        for (size_t i = 0; i < count; i++)
            threads[i] = start_thread(run_briefly, (void *)(uintptr_t)number(words[1]));
        for (size_t i = 0; i < count; i++)
            pthread_join(threads[i], NULL);
    }
}

static void *run_and_park(void *count)
{
    run_briefly(count);
    sem_post(&parked);
    while (pause() < 0)
        continue;
    return NULL;
}

/* THREADS threads emit COUNT events each and block for ever. */
STEP(park)
{
    static bool prepared;

    prepared = prepared || sem_init(&parked, 0, 0) == 0;
    for (int64_t i = 0; i < number(words[0]); i++)
        pthread_detach(start_thread(run_and_park, (void *)(uintptr_t)number(words[1])));
    for (int64_t left = number(words[0]); left;)
        left -= sem_wait(&parked) == 0;
}

/* COUNT events, each under a name of its own. */
STEP(distinct_names)
{
    static uint64_t next;
    char name[32];

    for (uint64_t end = next + (uint64_t)number(words[0]); next < end; next++) {
        snprintf(name, sizeof name, "distinct-%" PRIu64, next);
        evlog_counter(name, (int64_t)next);
    }
}
