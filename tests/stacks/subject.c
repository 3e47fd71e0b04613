/*
 * Allocates, waits and calls from known places. The size of an allocation tells which it is. With
 * LINKED it makes its own events, and otherwise leaves that to evlog-record.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef LINKED
#include <evlog.h>
#define ALLOCATE(size) evlog_alloc("pool", (void *)&sink, size, size)
#define CALL(name, call) \
    (evlog_call_begin(name, EVLOG_WAIT_IO), evlog_call_end((call) < 0 ? errno : 0))
#else
#define ALLOCATE(size) free(sink = malloc(size))
#define CALL(name, call) ((void)!(call))
#endif

#define NOINLINE static __attribute__((noinline))

/* After a call, keeps it from being a jump. */
#define STAY() __asm__ volatile("")

static void *volatile sink;

static inline __attribute__((always_inline)) void inlined(size_t size)
{
    ALLOCATE(size); /* the line of inlined */
    STAY();
}

NOINLINE void inner(size_t size)
{
    inlined(size); /* the line of inner */
}

NOINLINE void outer(size_t size)
{
    inner(size); /* the line of outer */
    STAY();
}

NOINLINE void right(unsigned path, int depth);

NOINLINE void left(unsigned path, int depth)
{
    if (depth)
        (path >> (depth - 1) % 32 & 1 ? right : left)(path, depth - 1);
    else
        ALLOCATE(10000 + path);
    __asm__ volatile("nop");
}

NOINLINE void right(unsigned path, int depth)
{
    if (depth)
        (path >> (depth - 1) % 32 & 1 ? right : left)(path, depth - 1);
    else
        ALLOCATE(10000 + path);
    STAY();
}

/* The bits of each size, less 10000, spell its stack. */
static void *walk_paths(void *count)
{
    for (unsigned i = 0; i < *(unsigned *)count; i++)
        left(i * 2654435761U >> 22, 10);
    return NULL;
}

static void walk_on_threads(unsigned count)
{
    pthread_t threads[4];

    for (size_t i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, walk_paths, &count);
    for (size_t i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

NOINLINE void make_calls(void)
{
    char byte;
    int fd = open("/dev/zero", O_RDONLY);

    CALL("open", open("/no/such/file", O_RDONLY));
    CALL("usleep", usleep(2000));
    for (int i = 0; i < 100; i++)
        CALL("read", read(fd, &byte, 1));
    STAY();
}

#ifndef LINKED
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_held;

/* Its unlock is a jump. */
NOINLINE void hold_lock(void)
{
    pthread_mutex_lock(&lock);
    is_held = true;
    /* glibc's lock word is 2 once a thread waits. */
    while (__atomic_load_n(&lock.__data.__lock, __ATOMIC_RELAXED) != 2)
        usleep(100);
    pthread_mutex_unlock(&lock);
}

static void *run_holder(void *unused)
{
    hold_lock();
    return unused;
}

NOINLINE void await_lock(void)
{
    pthread_t holder;

    pthread_create(&holder, NULL, run_holder, NULL);
    while (!is_held)
        usleep(100);
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
    pthread_join(holder, NULL);
    for (int i = 0; i < 100; i++) {
        pthread_mutex_lock(&lock);
        pthread_mutex_unlock(&lock);
    }
}

/* Prints the address of each one's function. */
static void run_plug_ins(char **paths)
{
    for (size_t i = 0; paths[i]; i++) {
        void *library = dlopen(paths[i], RTLD_NOW);
        void (*run)(size_t);

        *(void **)&run = dlsym(library, "run");
        printf("%p\n", *(void **)&run);
        run(7000 + i);
        dlclose(library);
    }
}
#endif

int main(int argc, char **argv)
{
    const char *what = argc > 1 ? argv[1] : "";
    unsigned count = argc > 2 ? (unsigned)atoi(argv[2]) : 0;

    outer(1001); /* the line of main */
    if (strcmp(what, "killed") == 0) {
        walk_paths(&count);
        raise(SIGKILL);
    } else if (strcmp(what, "fork") == 0) {
        for (int i = 0; i < 2; i++) {
            if (i == 1 && fork() != 0)
                return wait(NULL) < 0;
            outer(1002);
        }
        raise(SIGKILL);
    } else if (strcmp(what, "paths") == 0) {
        walk_on_threads(count);
    } else if (strcmp(what, "deep") == 0) {
        left(0, 1000);
    } else if (strcmp(what, "calls") == 0) {
        make_calls();
    } else if (strcmp(what, "sample") == 0) {
        count = 4;
        walk_paths(&count);
        left(0, 300);
        CALL("usleep", usleep(2000));
        for (volatile int i = 0; i < 100000000; i++)
            continue;
    } else if (strcmp(what, "pause") == 0) {
        return getchar() == EOF;
#ifndef LINKED
    } else if (strcmp(what, "lock") == 0) {
        await_lock();
        is_held = false;
        await_lock();
    } else if (strcmp(what, "plug-ins") == 0) {
        run_plug_ins(argv + 2);
#endif
    }
    return 0;
}
