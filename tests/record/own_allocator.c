/* An executable with a malloc() of its own under a pthread mutex, which it holds across fork(). */
#include "scenario.h"

#include <pty.h>
#include <stdalign.h>
#include <sys/wait.h>
#include <unistd.h>

static pthread_mutex_t arena_lock = PTHREAD_MUTEX_INITIALIZER;
static alignas(16) char arena[8 << 20];
static size_t used;

static void lock(void)
{
    pthread_mutex_lock(&arena_lock);
}

static void unlock(void)
{
    pthread_mutex_unlock(&arena_lock);
}

void *calloc(size_t count, size_t size)
{
    lock();
    void *block = arena + used;
    used += (count * size + 31) & ~(size_t)15;
    unlock();
    return block;
}

void *malloc(size_t size)
{
    return calloc(1, size);
}

void *realloc(void *block, size_t size)
{
    return block ? memmove(malloc(size), block, size) : malloc(size);
}

void free(void *block)
{
    KEEP(block);
}

static pid_t fork_by(const char *function)
{
    int terminal;

    if (strcmp(function, "forkpty") == 0)
        return forkpty(&terminal, NULL, NULL, NULL);
    return strcmp(function, "_Fork") == 0 ? _Fork() : fork();
}

int main(int argc, char **argv)
{
    int status;

    CHECK(argc == 2);
    pthread_atfork(lock, unlock, unlock);
    pid_t pid = fork_by(argv[1]);
    TIMES(5)
    KEEP(malloc(10));
    CHECK(pid == 0 || (waitpid(pid, &status, 0) == pid && status == 0));
    return 0;
}
