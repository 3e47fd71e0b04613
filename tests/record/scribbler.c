/*
 * A recorded program whose children make wild stores. Each fills evlog's shared memory with real
 * events, and then overwrites parts of it while the recorder reads them. The parent only counts.
 */
#include <evlog.h>

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHILDREN 24
#define MOST_AREAS 64
#define PAGE_WORDS 1024

static struct area {
    volatile uint32_t *words;
    size_t count;
} areas[MOST_AREAS];
static size_t area_count;

static void find_shared_memory(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512], *rest;

    while (maps && fgets(line, sizeof line, maps) && area_count < MOST_AREAS) {
        uintptr_t start = strtoull(line, &rest, 16), end = strtoull(rest + 1, NULL, 16);

        if (strstr(line, "rw-s") && strstr(line, "memfd:evlog"))
            areas[area_count++] = (struct area){(uint32_t *)start, (end - start) / 4}; /* NOLINT */
    }
    if (maps)
        fclose(maps);
}

/* Headers, rings and counters lie at the starts of areas and of chunks, so most stores go there. */
static void scribble(unsigned short seed[3])
{
    const struct area *area = &areas[(size_t)nrand48(seed) % area_count];
    size_t chunk = nrand48(seed) % 2 ? (size_t)nrand48(seed) % 16 * 8 * PAGE_WORDS : 0;
    size_t within = (size_t)nrand48(seed) % ((size_t)16 << nrand48(seed) % 10);
    volatile uint32_t *word = &area->words[(chunk + within) % area->count];

    *word = nrand48(seed) % 2 ? (uint32_t)jrand48(seed) : *word + (uint32_t)nrand48(seed) % 17 - 8;
}

static void run_wild(unsigned short number)
{
    unsigned short seed[3] = {1, 2, number};

    for (uint64_t i = 0; i < 20000; i++) {
        EVLOG_SCOPE("step");
        evlog_printf("%" PRIu64 " of %s", i, "many");
    }
    find_shared_memory();
    if (!area_count)
        _exit(1);
    for (int round = 0; round < 10; round++) {
        for (int i = 0; i < 1 << number % 8; i++)
            scribble(seed);
        /* Not through libc, whose calls are recorded into the memory that is now spoilt. */
        for (volatile int spin = 0; spin < 1000000; spin++)
            ;
    }
    raise(SIGKILL);
}

int main(void)
{
    for (int count = 0, status; count < CHILDREN * 100;) {
        pid_t child = fork();

        if (!child)
            run_wild((unsigned short)(count / 100));
        for (int i = 0; i < 100; i++)
            evlog_counter("bystander", count++);
        if (waitpid(child, &status, 0) != child || !WIFSIGNALED(status))
            return 1;
    }
    return 0;
}
