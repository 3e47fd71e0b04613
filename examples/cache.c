/*
 * A pool of threads serves requests from a cache with one lock. It has the faults that
 * docs/recipes.md goes looking for. The argument is how many entries one eviction looks at.
 */
#include <evlog.h>
#include <evlog/mutex.h>

#include <fcntl.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    WORKERS = 2,
    REQUESTS = 4000,
    SLOTS = 1 << 19,
    FILL = 100,        /* entries that a request adds */
    EVICT_EVERY = 100, /* requests */
    MISS_EVERY = 20,
    ARRIVAL_US = 200,
    BACKEND_US = 1000
};

struct entry {
    uint32_t born;
    char text[5];
};

static struct evlog_mutex table_lock = EVLOG_MUTEX_INITIALIZER("table");
static struct entry *table[SLOTS];
static size_t hand;
static size_t sweep = SLOTS;

static sem_t waiting;
static atomic_uint next_request;

static void insert(uint32_t request)
{
    EVLOG_SCOPE("insert");
    evlog_mutex_lock(&table_lock);
    evlog_task_step("request", request);
    for (uint32_t i = 0; i < FILL; i++) {
        struct entry **slot = &table[(request * FILL + i) * 2654435761U % SLOTS];

        if (!*slot && (*slot = malloc(sizeof **slot)))
            **slot = (struct entry){request, "data"};
    }
    evlog_mutex_unlock(&table_lock);
}

static void evict(uint32_t request)
{
    EVLOG_SCOPE("evict");
    evlog_mutex_lock(&table_lock);
    for (size_t i = 0; i < sweep; i++, hand = (hand + 1) % SLOTS) {
        if (table[hand] && table[hand]->born + REQUESTS * 3 / 4 < request) {
            free(table[hand]);
            table[hand] = NULL;
        }
    }
    evlog_mutex_unlock(&table_lock);
}

/* Looks on the disk, and then waits as if for a server. */
static void fetch(uint32_t request)
{
    EVLOG_SCOPE("fetch");
    char path[32];

    snprintf(path, sizeof path, "cache/%u", request);

    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd >= 0)
        close(fd);
    else
        usleep(BACKEND_US);
}

static void *serve(void *unused)
{
    evlog_thread_name("worker");
    while (sem_wait(&waiting) == 0) {
        uint32_t request = next_request++;

        if (request >= REQUESTS)
            break;
        evlog_task_step("request", request);
        if (request % MISS_EVERY == 1)
            fetch(request);
        insert(request);
        if (request % EVICT_EVERY == 0)
            evict(request);
        evlog_task_end("request", request);
    }
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t workers[WORKERS];

    if (argc > 1)
        sweep = strtoul(argv[1], NULL, 10);
    sem_init(&waiting, 0, 0);
    for (int i = 0; i < WORKERS; i++) {
        int error = pthread_create(&workers[i], NULL, serve, NULL);

        if (error) {
            fprintf(stderr, "cache: cannot start a thread: %s\n", strerror(error));
            return 1;
        }
    }
    for (uint32_t request = 0; request < REQUESTS; request++) {
        evlog_task_begin("request", request);
        sem_post(&waiting);
        usleep(ARRIVAL_US);
    }
    for (int i = 0; i < WORKERS; i++)
        sem_post(&waiting);
    for (int i = 0; i < WORKERS; i++)
        pthread_join(workers[i], NULL);
    return 0;
}
