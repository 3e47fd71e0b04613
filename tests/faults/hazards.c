/* Steps that do what programs do to the libraries that they host. */
#include "subject.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <malloc.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

static const char *action;
static pid_t child;
static sigjmp_buf way_out;
static void *trap;

static void act_in_handler(int signal)
{
    if (signal == SIGSEGV)
        mprotect(trap, 1, PROT_READ);
    emit_from_handler(signal);
    if (is(action, "fork"))
        child = fork();
    else if (is(action, "longjmp"))
        siglongjmp(way_out, 1);
    else if (is(action, "exit"))
        exit(0);
    else if (is(action, "flush"))
        REQUIRE(evlog_flush() == 0);
    else if (is(action, "reopen"))
        REQUIRE(evlog_close() == 0 && evlog_open("next.evl", NULL) == 0);
    if (is(action, "reopen"))
        emit_from_handler(signal);
}

/* A child that a handler has forked emits 64 events. Its parent answers with how it ended. */
static void finish_fork(void)
{
    if (!is(action, "fork"))
        return;
    if (!child) {
        forget_lanes();
        mend_writes();
        emit_numbered(64);
        _exit(-evlog_close());
    }
    answer("%d", await_child(child));
}

/* A handler runs while an event copies its payload, emits, and then does ACTION. */
STEP(interrupt_event)
{
    action = words[0];
    trap = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = act_in_handler}, NULL);
    if (!sigsetjmp(way_out, 1))
        evlog_emit("interrupted", trap, 8);
    finish_fork();
}

/* Emits until SIGUSR2 has come, whose handler forks. */
STEP(emit_until_forked)
{
    action = "fork";
    child = -1;
    sigaction(SIGUSR2, &(struct sigaction){.sa_handler = act_in_handler, .sa_flags = SA_RESTART},
              NULL);
    while (*(volatile pid_t *)&child < 0)
        evlog_counter("filler", 0);
    finish_fork();
}

static void jump_out(int signal)
{
    siglongjmp(way_out, signal);
}

/* A timer's handler jumps, so many microseconds after an event has begun. */
STEP(jump_soon_after_event_begins)
{
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = jump_out}, NULL);
    if (sigsetjmp(way_out, 1))
        return;
    ualarm((useconds_t)number(words[0]), 0);
    evlog_counter("interrupted", 0);
    for (;;)
        pause();
}

#ifdef __GLIBC__
static uint64_t events_in_malloc;

static ssize_t emit_in_malloc(void *unused, const char *text, size_t size)
{
    (void)unused;
    (void)text;
    emit_numbered(events_in_malloc);
    REQUIRE(evlog_flush() == 0);
    events_in_malloc = 0;
    return (ssize_t)size;
}

/* Emits COUNT events and flushes while the allocator is locked, as it is when it prints. */
STEP(interrupt_malloc)
{
    FILE *before = stderr;

    events_in_malloc = (uint64_t)number(words[0]);
    stderr = fopencookie(NULL, "w", (cookie_io_functions_t){.write = emit_in_malloc});
    setvbuf(stderr, NULL, _IONBF, 0);
    malloc_stats();
    fclose(stderr);
    stderr = before;
}
#endif

/* The signal would kill the process if any other thread took it. */
STEP(wait_for_own_signal)
{
    sigset_t wanted;
    int signal = 0;

    sigemptyset(&wanted);
    sigaddset(&wanted, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &wanted, NULL);
    kill(getpid(), SIGTERM);
    emit_numbered(TURNS);
    REQUIRE(evlog_flush() == 0 && sigwait(&wanted, &signal) == 0);
    answer("%d", signal);
}

/* Closes every descriptor but the standard ones, and has the lowest 32 lead to PATH. */
STEP(take_descriptors)
{
    for (int fd = getdtablesize(); --fd > STDERR_FILENO;)
        close(fd);
    for (int i = 0; i < 32; i++)
        REQUIRE(open(words[0], O_WRONLY | O_CREAT, 0600) == 3 + i);
}

STEP(close_each_descriptor)
{
    for (int fd = getdtablesize(); --fd > STDERR_FILENO;)
        close(fd);
}

STEP(lock_memory)
{
    REQUIRE(mlockall(MCL_FUTURE) == 0);
}

STEP(load_and_unload)
{
    void *plug_in = dlopen(words[0], RTLD_NOW);

    REQUIRE(plug_in);
    ((void (*)(void))dlsym(plug_in, "plug_in_run"))();
    REQUIRE(dlclose(plug_in) == 0 && !dlopen(words[0], RTLD_NOW | RTLD_NOLOAD));
}

static bool emits_at_the_edges;
static pthread_key_t key;

__attribute__((constructor)) static void construct(void)
{
    emits_at_the_edges = getenv("EDGES") != NULL;
    if (emits_at_the_edges)
        evlog_counter("constructor", 0);
}

__attribute__((destructor)) static void destruct(void)
{
    if (emits_at_the_edges)
        evlog_counter("destructor", 0);
}

static void emit_at_exit(void)
{
    evlog_counter("atexit", 0);
}

static ssize_t use_after_the_end(void *unused, const char *text, size_t size)
{
    (void)unused;
    (void)text;
    evlog_counter("too late", 0);
    REQUIRE(evlog_flush() == 0 && evlog_close() == 0);
    dprintf(STDOUT_FILENO, "%d\n", -evlog_open("late.evl", NULL));
    return (ssize_t)size;
}

/* exit() flushes streams after it has run every destructor. */
STEP(emit_while_exiting)
{
    atexit(emit_at_exit);
    fputc('x', fopencookie(NULL, "w", (cookie_io_functions_t){.write = use_after_the_end}));
}

/* The key's value is the number of rounds of destructors still to go through. */
static void destroy_key(void *rounds)
{
    if ((uintptr_t)rounds > 1)
        pthread_setspecific(key, (char *)rounds - 1);
    else
        emit_numbered(TURNS);
}

static void *emit_and_set_key(void *arguments)
{
    char **words = arguments;

    emit_numbered((uint64_t)number(words[1]));
    pthread_setspecific(key, (void *)(uintptr_t)number(words[2]));
    return NULL;
}

/* THREADS threads in turn emit COUNT events, and 8 more in that ROUND of their destructors. */
STEP(emit_in_destructors)
{
    pthread_key_create(&key, destroy_key);
    for (int64_t i = 0; i < number(words[0]); i++)
        pthread_join(start_thread(emit_and_set_key, words), NULL);
    pthread_key_delete(key);
}

static void *emit_while_cancelled(void *count)
{
    pthread_cancel(pthread_self());
    emit_numbered((uintptr_t)count);
    REQUIRE(evlog_flush() == 0);
    pthread_testcancel();
    return NULL;
}

/* A thread with a cancellation pending emits COUNT events, and flushes. */
STEP(cancel)
{
    void *result;

    pthread_join(start_thread(emit_while_cancelled, (void *)(uintptr_t)number(words[0])), &result);
    REQUIRE(result == PTHREAD_CANCELED);
}

static void *pass_through_a_scope(void *unused)
{
    EVLOG_SCOPE("scope");

    return unused;
}

/* THREADS threads in turn do nothing else. */
STEP(scopes)
{
    for (int64_t i = 0; i < number(words[0]); i++)
        pthread_join(start_thread(pass_through_a_scope, NULL), NULL);
}

static void *outlive(void *main_thread)
{
    pthread_join(*(pthread_t *)main_thread, NULL);
    emit_numbered(TURNS);
    printf("\"buffered\"\n");
    return NULL;
}

STEP(pthread_exit)
{
    static pthread_t main_thread;

    main_thread = pthread_self();
    start_thread(outlive, &main_thread);
    pthread_exit(NULL);
}

STEP(emit_in_vfork)
{
    child = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
    if (!child) {
        evlog_counter("in vfork", 0); /* NOLINT(clang-analyzer-unix.Vfork) */
        _exit(0);
    }
    REQUIRE(await_child(child) == 0);
}

static void emit_in_fork_handler(void)
{
    if (getenv("FORK_HANDLER"))
        evlog_counter("fork handler", 0);
}

static void register_before_the_library(void)
{
    pthread_atfork(NULL, NULL, emit_in_fork_handler);
}

__attribute__((used, section(".preinit_array"))) static void (*const earliest)(void) =
    register_before_the_library;
