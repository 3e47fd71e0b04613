#include "common/per_thread.h"

#include <stdlib.h>

void *per_thread_add(struct per_thread *threads, struct evlog_thread *thread)
{
    struct map_entry *entry = evlog_map_put(&threads->states, thread->index, 0);

    if (!entry)
        return NULL;
    entry->pointer = calloc(1, threads->size);
    thread->user = entry->pointer;
    return thread->user;
}

static void free_state(const struct per_thread *threads, void *state)
{
    if (state && threads->release)
        threads->release(state);
    free(state);
}

void per_thread_remove(struct per_thread *threads, struct evlog_thread *thread)
{
    struct map_entry *entry = map_find(&threads->states, thread->index, 0);

    if (!entry)
        return;
    free_state(threads, entry->pointer);
    evlog_map_remove(&threads->states, entry);
    thread->user = NULL;
}

void per_thread_free(struct per_thread *threads)
{
    for (struct map_entry *entry = NULL; (entry = evlog_map_next(&threads->states, entry));)
        free_state(threads, entry->pointer);
    evlog_map_free(&threads->states);
}
