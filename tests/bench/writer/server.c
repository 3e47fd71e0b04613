/*
 * Usage: server phases|everything TRACE EVENTS
 *
 * Writes at least so many events, as the threads of a busy server would. With `phases` they are all
 * nested phases. With `everything`, requests also have fields, tasks, log lines, messages,
 * counters, locks, calls and allocations. One request stalls, and the least length of that is
 * printed in ns.
 */
#include <evlog.h>
#include <evlog/mutex.h>

#include <err.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define THREADS 4
#define MOST_QUERIES 4
#define STALL_NS 100000000

struct worker {
    pthread_t thread;
    uint64_t number;
    uint64_t random;
    uint64_t requests;
    uint64_t events;
};

static struct evlog_mutex sessions_lock = EVLOG_MUTEX_INITIALIZER("sessions");
static int64_t sessions;
static uint64_t events_each;
static bool has_everything;

static uint64_t next_random(struct worker *worker)
{
    worker->random = worker->random * 6364136223846793005U + 1442695040888963407U;
    return worker->random >> 33;
}

static void work(struct worker *worker)
{
    uint64_t steps = next_random(worker) % 16;

    for (volatile uint64_t step = 0; step < steps; step++)
        continue;
}

static void run_phases(struct worker *worker, bool stalls)
{
    uint64_t queries = next_random(worker) % MOST_QUERIES + 1;

    evlog_begin("parse");
    work(worker);
    evlog_end("parse");
    for (uint64_t i = 0; i < queries; i++) {
        EVLOG_SCOPE("query");

        evlog_begin("plan");
        work(worker);
        evlog_end("plan");
        evlog_begin("fetch");
        work(worker);
        if (stalls && i == 0)
            nanosleep(&(struct timespec){.tv_nsec = STALL_NS}, NULL);
        evlog_end("fetch");
    }
    evlog_begin("render");
    work(worker);
    evlog_end("render");
    worker->events += 4 + 6 * queries;
}

static void count_session(struct worker *worker)
{
    evlog_mutex_lock(&sessions_lock);
    sessions += next_random(worker) % 2 || !sessions ? 1 : -1;
    evlog_counter("sessions", sessions);
    evlog_mutex_unlock(&sessions_lock);
    worker->events += 3;
}

static void run_everything(struct worker *worker, bool stalls)
{
    static const char *const paths[] = {"/", "/login", "/cart/items", "/search/suggestions"};
    const char *path = paths[next_random(worker) % 4];
    uint64_t id = worker->requests * THREADS + worker->number;
    size_t size = 16 + next_random(worker) % 4096;
    void *reply = malloc(size);
    EVLOG_SCOPE_FIELDS("request", "op", next_random(worker) % 8, "path", path);

    evlog_task_begin("job", id);
    evlog_alloc("heap", reply, size, size);
    run_phases(worker, stalls);
    if (next_random(worker) % 4 == 0)
        count_session(worker);
    evlog_call_begin("write", EVLOG_WAIT_IO);
    evlog_emit_fields("reply", "bytes", size, "status", next_random(worker) % 50 ? 200 : 404);
    evlog_call_end(0);
    evlog_log(next_random(worker) % 100 ? EVLOG_INFO : EVLOG_WARN,
              "request %" PRIu64 " for %s took %zu bytes", id, path, size);
    evlog_free("heap", reply);
    evlog_task_end("job", id);
    free(reply);
    worker->events += 10;
}

static void run_request(struct worker *worker, bool stalls)
{
    EVLOG_SCOPE("request");

    run_phases(worker, stalls);
    worker->events += 2;
}

static void *serve(void *argument)
{
    struct worker worker = *(struct worker *)argument;
    bool is_to_stall = worker.number == 0;

    evlog_thread_name("worker");
    for (; worker.events < events_each; worker.requests++) {
        bool stalls = is_to_stall && worker.events >= events_each / 5 * 3;

        (has_everything ? run_everything : run_request)(&worker, stalls);
        is_to_stall &= !stalls;
    }
    return NULL;
}

int main(int argc, char **argv)
{
    struct worker workers[THREADS];

    has_everything = argc == 4 && !strcmp(argv[1], "everything");
    if (argc != 4 || (!has_everything && strcmp(argv[1], "phases") != 0))
        errx(2, "usage: server phases|everything TRACE EVENTS");
    events_each = strtoull(argv[3], NULL, 10) / THREADS + 1;
    if (evlog_open(argv[2], NULL))
        errx(1, "%s", evlog_error());
    for (size_t i = 0; i < THREADS; i++) {
        workers[i] = (struct worker){.number = i, .random = i};
        if (pthread_create(&workers[i].thread, NULL, serve, &workers[i]))
            errx(1, "cannot start a thread");
    }
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(workers[i].thread, NULL);
    if (evlog_close())
        errx(1, "%s", evlog_error());
    printf("%d\n", STALL_NS);
    return 0;
}
