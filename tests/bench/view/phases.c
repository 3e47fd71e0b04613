/* Emits at least so many events as nested phases, one of which stalls. Prints the stall's length.
 */
#include <evlog.h>

#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define THREADS 4
#define MOST_QUERIES 4
#define STALL_NS 100000000

static uint64_t events_each;

static uint64_t next_random(uint64_t *seed)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return *seed >> 33;
}

static void work(uint64_t *seed)
{
    uint64_t steps = next_random(seed) % 16;

    for (volatile uint64_t step = 0; step < steps; step++)
        continue;
}

/* Returns how many events it made. */
static uint64_t handle_request(uint64_t *seed, bool stalls)
{
    uint64_t queries = next_random(seed) % MOST_QUERIES + 1;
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
        if (stalls && i == 0)
            nanosleep(&(struct timespec){.tv_nsec = STALL_NS}, NULL);
        evlog_end("fetch");
    }
    evlog_begin("render");
    work(seed);
    evlog_end("render");
    return 6 + 6 * queries;
}

static void *serve(void *argument)
{
    uint64_t seed = *(const uint64_t *)argument;
    bool is_to_stall = seed == 0;

    evlog_thread_name("worker");
    for (uint64_t events = 0; events < events_each;) {
        bool stalls = is_to_stall && events >= events_each / 5 * 3;

        events += handle_request(&seed, stalls);
        is_to_stall &= !stalls;
    }
    return NULL;
}

int main(int argc, char **argv)
{
    pthread_t threads[THREADS];
    uint64_t seeds[THREADS];

    if (argc != 3) {
        fputs("Usage: phases TRACE EVENTS\n", stderr);
        return 2;
    }
    events_each = strtoull(argv[2], NULL, 10) / THREADS + 1;
    if (evlog_open(argv[1], NULL) < 0) {
        fprintf(stderr, "phases: %s\n", evlog_error());
        return 1;
    }
    for (size_t i = 0; i < THREADS; i++) {
        seeds[i] = i;
        if (pthread_create(&threads[i], NULL, serve, &seeds[i]))
            return 1;
    }
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    printf("%d\n", STALL_NS);
    return evlog_close() < 0;
}
