/*
 * A server that runs until it is killed. Its requests take well under a millisecond, but after
 * three seconds a thread in the background rebuilds the index, and holds its lock throughout.
 */
#include <evlog.h>
#include <evlog/mutex.h>

#include <stdlib.h>
#include <unistd.h>

static struct evlog_mutex index_lock = EVLOG_MUTEX_INITIALIZER("index");

static void look_up(long key)
{
    EVLOG_SCOPE("look up");
    evlog_mutex_lock(&index_lock);
    evlog_emit_fields("hit", "key", key);
    evlog_mutex_unlock(&index_lock);
}

static void serve(long key)
{
    EVLOG_SCOPE_FIELDS("request", "key", key);
    look_up(key);
}

static void rebuild(void)
{
    EVLOG_SCOPE("rebuild");
    evlog_mutex_lock(&index_lock);
    usleep(400000);
    evlog_mutex_unlock(&index_lock);
}

static void *maintain(void *unused)
{
    evlog_thread_name("maintenance");
    sleep(3);
    rebuild();
    return unused;
}

int main(void)
{
    pthread_t maintenance;

    if (pthread_create(&maintenance, NULL, maintain, NULL))
        return 1;
    for (;;) {
        serve(random() % 100000);
        usleep(100);
    }
}
