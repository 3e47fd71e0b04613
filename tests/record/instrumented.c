/* Plants known collisions, allocations and failing calls through evlog's own calls. */
#include "scenario.h"

#include <evlog/mutex.h>
#include <fcntl.h>
#include <unistd.h>

static struct evlog_mutex run_queue = EVLOG_MUTEX_INITIALIZER("run queue");
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static const struct timespec long_ago = {.tv_sec = 1};

static void *take_once(void *mutex)
{
    EVLOG_SCOPE("serve");
    CHECK(evlog_mutex_lock(mutex) == 0);
    CHECK(evlog_mutex_unlock(mutex) == 0);
    return NULL;
}

static void *give_up(void *mutex)
{
    TIMES(3)
    CHECK(evlog_mutex_trylock(mutex) == EBUSY);
    TIMES(2)
    CHECK(evlog_mutex_timedlock(mutex, &long_ago) == ETIMEDOUT);
    return NULL;
}

static void collisions(void)
{
    struct evlog_mutex quiet;
    char name[16];

    snprintf(name, sizeof name, "quiet %d", 1);
    CHECK(evlog_mutex_init(&quiet, name, NULL) == 0);
    TIMES(1000)
    take_once(&quiet);
    CHECK(evlog_mutex_destroy(&quiet) == 0);
    TIMES(7)
    {
        EVLOG_SCOPE("rebalance");
        evlog_mutex_lock(&run_queue);
        pthread_t waiter = start_thread(take_once, &run_queue);
        await_waiter(&run_queue.mutex_);
        usleep(2000);
        evlog_mutex_unlock(&run_queue);
        pthread_join(waiter, NULL);
    }
    evlog_mutex_lock(&run_queue);
    pthread_join(start_thread(give_up, &run_queue), NULL);
    evlog_mutex_unlock(&run_queue);
}

static void unlock(void *mutex)
{
    CHECK(evlog_mutex_unlock(mutex) == 0);
}

static void *wait_for_ever(void *unused)
{
    evlog_mutex_lock(&run_queue);
    pthread_cleanup_push(unlock, &run_queue);
    for (;;)
        evlog_cond_wait(&changed, &run_queue);
    pthread_cleanup_pop(1);
    return unused;
}

static void conditions(void)
{
    evlog_mutex_lock(&run_queue);
    TIMES(3)
    CHECK(evlog_cond_timedwait(&changed, &run_queue, &long_ago) == ETIMEDOUT);
    evlog_mutex_unlock(&run_queue);
}

static void cancellation(void)
{
    pthread_t thread = start_thread(wait_for_ever, NULL);

    pthread_cancel(thread);
    pthread_join(thread, NULL);
}

static void pool_and_calls(void)
{
    static char pool[100][64];

    evlog_begin("fill");
    TIMES(100)
    evlog_alloc("pool", pool[turn], 40, sizeof pool[turn]);
    evlog_end("fill");
    TIMES(100)
    evlog_free("pool", pool[turn]);
    TIMES(5)
    {
        evlog_call_begin("fetch", EVLOG_WAIT_IO);
        evlog_call_end(turn < 2 ? ECONNRESET : 0);
    }
}

static void use_libc(void)
{
    static pthread_mutex_t plain = PTHREAD_MUTEX_INITIALIZER;
    void *block = malloc(12345);

    KEEP(block);
    free(block);
    pthread_mutex_lock(&plain);
    pthread_mutex_unlock(&plain);
}

static void own_traces(void)
{
    TIMES(2)
    {
        CHECK(evlog_open("own.evl", NULL) == 0);
        evlog_begin("load");
        use_libc();
        evlog_end("load");
        CHECK(evlog_close() == 0);
        use_libc();
    }
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"collisions", collisions},     {"conditions", conditions},
        {"cancellation", cancellation}, {"pool-and-calls", pool_and_calls},
        {"own-traces", own_traces},     {NULL, NULL},
    };

    return run_scenario(scenarios, argc, argv);
}
