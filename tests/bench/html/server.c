/* Emits at least so many events, as a busy server would: nested phases, messages and a lock. */
#include <evlog.h>
#include <evlog/mutex.h>

#include <stdio.h>
#include <stdlib.h>

#define THREADS 8
#define MOST_QUERIES 4

static struct evlog_mutex lock = EVLOG_MUTEX_INITIALIZER("sessions");
static int64_t sessions;
static uint64_t events_each;

static uint64_t next_random(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return *seed >> 33;
}

/* Mostly short, with a long tail. */
static void work(uint64_t *seed)
{
    uint64_t steps = next_random(seed) % (next_random(seed) % 4096 ? 32 : 100000);

    for (volatile uint64_t step = 0; step < steps; step++)
        continue;
}

static void count_session(uint64_t *seed)
{
    evlog_mutex_lock(&lock);
    sessions += next_random(seed) % 2 || !sessions ? 1 : -1;
    evlog_counter("sessions", sessions);
    evlog_mutex_unlock(&lock);
}

/* Returns how many events it made, the lock's and the counter's aside. */
static uint64_t handle_request(uint64_t *seed)
{
    uint64_t queries = next_random(seed) % (MOST_QUERIES + 1);
    uint64_t reply[2] = {next_random(seed) % 65536, next_random(seed) % 50 ? 200 : 404};
    EVLOG_SCOPE("request");

    evlog_begin("parse");
    work(seed);
    evlog_end("parse");
    for (uint64_t i = 0; i < queries; i++) {
        EVLOG_SCOPE("query");

        evlog_begin("plan");
        work(seed);
        evlog_end("plan");
        evlog_begin("fetch");
        work(seed);
        evlog_end("fetch");
    }
    if (next_random(seed) % 16 == 0)
        count_session(seed);
    evlog_begin("render");
    work(seed);
    evlog_emit("reply", reply, sizeof reply);
    evlog_end("render");
    return 7 + 6 * queries;
}

static void *serve(void *argument)
{
    uint64_t seed = *(const uint64_t *)argument;

    evlog_thread_name("worker");
    for (uint64_t events = 0; events < events_each;)
        events += handle_request(&seed);
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];
    uint64_t seeds[THREADS];

    if (argc != 3) {
        fputs("Usage: server TRACE EVENTS\n", stderr);
        return 2;
    }
    events_each = strtoull(argv[2], NULL, 10) / THREADS + 1;
    evlog_describe("reply", "u64 bytes, u64 status");
    if (evlog_open(argv[1], NULL) < 0) {
        fprintf(stderr, "server: %s\n", evlog_error());
        return 1;
    }
    for (size_t i = 0; i < THREADS; i++) {
        seeds[i] = i;
        if (pthread_create(&threads[i], NULL, serve, &seeds[i]))
            return 1;
    }
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    return evlog_close() < 0;
}
