/* Knows nothing of evlog, and plants known collisions, allocations and failing calls. */
#include "scenario.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <malloc.h>
#include <poll.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio_ext.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

static pthread_mutex_t run_queue = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t quiet_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static const struct timespec long_ago = {.tv_sec = 1};
static bool is_set;

static void *take_once(void *mutex)
{
    CHECK(pthread_mutex_lock(mutex) == 0);
    CHECK(pthread_mutex_unlock(mutex) == 0);
    return NULL;
}

static void *give_up(void *mutex)
{
    TIMES(3)
    CHECK(pthread_mutex_trylock(mutex) == EBUSY);
    TIMES(2)
    CHECK(pthread_mutex_timedlock(mutex, &long_ago) == ETIMEDOUT);
    return NULL;
}

static void collisions(void)
{
    TIMES(1000)
    take_once(&quiet_lock);
    TIMES(7)
    {
        pthread_mutex_lock(&run_queue);
        pthread_t waiter = start_thread(take_once, &run_queue);
        await_waiter(&run_queue);
        usleep(2000);
        pthread_mutex_unlock(&run_queue);
        pthread_join(waiter, NULL);
    }
    pthread_mutex_lock(&run_queue);
    pthread_join(start_thread(give_up, &run_queue), NULL);
    pthread_mutex_unlock(&run_queue);
}

static void *write_table(void *unused)
{
    CHECK(pthread_rwlock_tryrdlock(&table_lock) == 0);
    pthread_rwlock_unlock(&table_lock);
    CHECK(pthread_rwlock_trywrlock(&table_lock) == EBUSY);
    CHECK(pthread_rwlock_wrlock(&table_lock) == 0);
    pthread_rwlock_unlock(&table_lock);
    return unused;
}

static void rwlocks(void)
{
    TIMES(4)
    {
        pthread_rwlock_rdlock(&table_lock);
        pthread_t writer = start_thread(write_table, NULL);
        /* glibc sets this bit for a writer that waits for the readers. */
        while (!(__atomic_load_n(&table_lock.__data.__readers, __ATOMIC_RELAXED) & 2))
            sched_yield();
        pthread_rwlock_unlock(&table_lock);
        pthread_join(writer, NULL);
    }
}

static void *set_and_signal(void *unused)
{
    pthread_mutex_lock(&run_queue);
    is_set = true;
    pthread_cond_signal(&changed);
    pthread_mutex_unlock(&run_queue);
    return unused;
}

static void conditions(void)
{
    static mtx_t c11_lock;
    cnd_t c11_changed;

    pthread_mutex_lock(&run_queue);
    TIMES(3)
    CHECK(pthread_cond_timedwait(&changed, &run_queue, &long_ago) == ETIMEDOUT);
    pthread_t setter = start_thread(set_and_signal, NULL);
    while (!is_set)
        pthread_cond_wait(&changed, &run_queue);
    pthread_mutex_unlock(&run_queue);
    pthread_join(setter, NULL);

    CHECK(mtx_init(&c11_lock, mtx_plain) == thrd_success && cnd_init(&c11_changed) == thrd_success);
    CHECK(mtx_lock(&c11_lock) == thrd_success && mtx_trylock(&c11_lock) == thrd_busy);
    CHECK(cnd_timedwait(&c11_changed, &c11_lock, &long_ago) == thrd_timedout);
    mtx_unlock(&c11_lock);
}

static void *die_holding(void *mutex)
{
    pthread_mutex_lock(mutex);
    return NULL;
}

/* Each of these has a result that a careless first try would change. */
static void odd_mutexes(void)
{
    static pthread_mutex_t checked = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
    static pthread_mutex_t recursive = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    static pthread_mutex_t robust;
    pthread_mutexattr_t attributes;

    CHECK(pthread_mutex_unlock(&checked) == EPERM);
    CHECK(pthread_mutex_lock(&checked) == 0);
    CHECK(pthread_mutex_lock(&checked) == EDEADLK);
    TIMES(3)
    CHECK(pthread_mutex_lock(&recursive) == 0);
    TIMES(3)
    CHECK(pthread_mutex_unlock(&recursive) == 0);
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&robust, &attributes);
    pthread_join(start_thread(die_holding, &robust), NULL);
    CHECK(pthread_mutex_lock(&robust) == EOWNERDEAD && pthread_mutex_unlock(&robust) == 0);
    TIMES(2)
    CHECK(pthread_mutex_lock(&robust) == ENOTRECOVERABLE);
    CHECK(pthread_rwlock_timedrdlock(&table_lock, &(struct timespec){.tv_nsec = -1}) == EINVAL);
    CHECK(pthread_mutex_clocklock(&quiet_lock, CLOCK_THREAD_CPUTIME_ID, &long_ago) == EINVAL);
}

/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define MAKER(name) static NAMED void name(pthread_mutex_t *mutex)

MAKER(make_session)
{
    KEEP(pthread_mutex_init(mutex, NULL));
}

MAKER(take_first)
{
    KEEP(pthread_mutex_lock(mutex));
    KEEP(pthread_mutex_unlock(mutex) + 1);
}

MAKER(take_reused)
{
    KEEP(pthread_mutex_lock(mutex));
    KEEP(pthread_mutex_unlock(mutex) + 2);
}

static void lock_names(void)
{
    static pthread_mutex_t stripes[5000];
    pthread_mutex_t *first = malloc(2 * sizeof(pthread_mutex_t));
    pthread_mutex_t *reused;
    uintptr_t address = (uintptr_t)first;

    make_session(&first[0]);
    first[1] = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    take_first(&first[1]);
    take_once(&first[0]);
    take_once(&first[1]);
    free(first);
    reused = malloc(2 * sizeof(pthread_mutex_t));
    CHECK((uintptr_t)reused == address);
    TIMES(2)
    {
        reused[turn] = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        take_reused(&reused[turn]);
    }
    free(reused);
    TIMES(5000)
    take_once(&stripes[turn]);
}

static void plug_ins(void)
{
    for (char **path = scenario_arguments; *path; path++) {
        void *library = dlopen(*path, RTLD_NOW);
        void (*run)(void);

        CHECK(library != NULL);
        *(void **)&run = dlsym(library, "run");
        run();
        CHECK(dlclose(library) == 0);
    }
    CHECK(!dlopen("/no/such/library.so", RTLD_NOW));
    poll(NULL, 0, 0);
    CHECK(dlerror() != NULL);
}

static void deep_plug_in(void)
{
    void *library = dlopen(scenario_arguments[0], RTLD_LAZY | RTLD_DEEPBIND);
    void (*run)(void);

    CHECK(library != NULL);
    *(void **)&run = dlsym(library, "run");
    run();
}

/* Today's headers and linker no longer offer these. Version 0 is valid on every machine. */
static void old_stat(void)
{
    static const char *const names[][4] = {
        {"__xstat", "__lxstat", "__fxstat", "__fxstatat"},
        {"__xstat64", "__lxstat64", "__fxstat64", "__fxstatat64"}};
    struct stat file;

    TIMES(2)
    {
        int (*by_path)(int, const char *, struct stat *);
        int (*by_descriptor)(int, int, struct stat *);
        int (*by_both)(int, int, const char *, struct stat *, int);

        for (int i = 0; i < 2; i++) {
            *(void **)&by_path = dlsym(RTLD_DEFAULT, names[turn][i]);
            CHECK(by_path(0, "/", &file) == 0 && S_ISDIR(file.st_mode));
        }
        *(void **)&by_descriptor = dlsym(RTLD_DEFAULT, names[turn][2]);
        CHECK(by_descriptor(0, -1, &file) < 0 && errno == EBADF);
        *(void **)&by_both = dlsym(RTLD_DEFAULT, names[turn][3]);
        CHECK(by_both(0, AT_FDCWD, "/", &file, 0) == 0);
    }
}

static const struct timespec tenth_of_a_second = {.tv_nsec = 100000000};

static void *wait_on_futex(void *unused)
{
    int word = 0;

    CHECK(syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, 0, &tenth_of_a_second) < 0);
    return unused;
}

static void *sleep_unseen(void *unused)
{
    syscall(SYS_nanosleep, &tenth_of_a_second, NULL);
    return unused;
}

static int sleep_unseen_in_c11(void *unused)
{
    return sleep_unseen(unused) ? 0 : 7;
}

static void idle_threads(void)
{
    pthread_t waiter = start_thread(wait_on_futex, NULL);
    pthread_t sleeper = start_thread(sleep_unseen, &waiter);
    thrd_t c11_sleeper;
    void *value;
    int result;

    CHECK(thrd_create(&c11_sleeper, sleep_unseen_in_c11, NULL) == thrd_success);
    CHECK(pthread_join(waiter, NULL) == 0 && pthread_join(sleeper, &value) == 0);
    CHECK(thrd_join(c11_sleeper, &result) == thrd_success && result == 7 && value == &waiter);
}

static void allocations(void)
{
    volatile size_t too_much = SIZE_MAX - 100;
    void *blocks[100];
    void *block;

    TIMES(100)
    blocks[turn] = malloc(1001);
    KEEP(blocks);
    TIMES(100)
    free(blocks[turn]);
    KEEP(block = calloc(3, 1000));
    KEEP(block = realloc(block, 5000));
    KEEP(block = reallocarray(block, 7, 1000));
    CHECK(!realloc(block, too_much) && errno == ENOMEM);
    free(block);
    KEEP(block = malloc(too_much));
    CHECK(!block && errno == ENOMEM);
    CHECK(posix_memalign(&block, 3, 8) == EINVAL && posix_memalign(&block, 64, 640) == 0);
    free(block);
    KEEP(block = aligned_alloc(256, 512));
    free(block);
    KEEP(block = strdup("nine char"));
    free(block);
}

/* Of 64 MiB it touches a quarter. */
static void peak(void)
{
    char *block = malloc(64 << 20);

    memset(block, 1, 16 << 20);
    KEEP(block);
    free(block);
}

static void calls(void)
{
    char byte;
    int ends[2];

    TIMES(5)
    CHECK(open("/no/such/file", O_RDONLY) < 0 && errno == ENOENT);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends) == 0);
    TIMES(4)
    CHECK(recv(ends[0], &byte, 1, 0) < 0 && errno == EAGAIN);
    errno = EDOM;
    TIMES(3)
    CHECK(send(ends[1], "x", 1, 0) == 1 && read(ends[0], &byte, 1) == 1);
    TIMES(2)
    CHECK(poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, 1) == 0);
    CHECK(usleep(20000) == 0 && close(ends[0]) == 0);
    take_once(&quiet_lock);
    peak();
    CHECK(errno == EDOM);
    CHECK(read(ends[0], &byte, 1) < 0 && errno == EBADF);
    CHECK(pread(ends[1], &byte, 1, 0) < 0 && errno == ESPIPE);
    CHECK(clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){.tv_nsec = -1}, NULL) == EINVAL);
}

static void streams(void)
{
    FILE *zeros = fopen("/dev/zero", "r+"), *full = fopen("/dev/full", "w");

    TIMES(2)
    CHECK(fputs("text", zeros) >= 0 && fflush(zeros) == 0);
    TIMES(3)
    CHECK(fgetc(zeros) == 0 && (__fpurge(zeros), true));
    CHECK(fputs("text", full) >= 0 && fflush(full) == EOF && errno == ENOSPC);
    /* This one is written as the process exits. */
    fputs("text", full);
}

static sigjmp_buf escape;

static void write_and_jump(int number)
{
    if (write(-1, "", 0) < 0)
        siglongjmp(escape, number);
}

/* The signal is pending, and ppoll() lets it in. */
static void handlers(void)
{
    sigset_t mask;

    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR1);
    sigprocmask(SIG_BLOCK, &mask, NULL);
    sigemptyset(&mask);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = write_and_jump}, NULL);
    raise(SIGUSR1);
    if (!sigsetjmp(escape, 1))
        ppoll(NULL, 0, NULL, &mask);
    usleep(1);
}

static void jump(int number)
{
    siglongjmp(escape, number);
}

/* Much of the loop's time is spent recording, so some of the signals interrupt an event. */
static void timeouts(void)
{
    static volatile int left = 100;

    sigaction(SIGALRM, &(struct sigaction){.sa_handler = jump}, NULL);
    sigsetjmp(escape, 1);
    if (left-- > 0)
        for (ualarm(100, 0);;)
            close(-1);
    TIMES(10)
    usleep(1);
}

static void unlock(void *mutex)
{
    CHECK(pthread_mutex_unlock(mutex) == 0);
}

static void *wait_for_ever(void *unused)
{
    pthread_mutex_lock(&run_queue);
    pthread_cleanup_push(unlock, &run_queue);
    for (;;)
        pthread_cond_wait(&changed, &run_queue);
    pthread_cleanup_pop(1);
    return unused;
}

static void *poll_for_ever(void *unused)
{
    poll(NULL, 0, -1);
    return unused;
}

static void cancellation(void)
{
    TIMES(2)
    {
        pthread_t thread = start_thread(turn ? poll_for_ever : wait_for_ever, NULL);
        void *result;

        pthread_cancel(thread);
        CHECK(pthread_join(thread, &result) == 0 && result == PTHREAD_CANCELED);
    }
}

static void *churn(void *unused)
{
    TIMES(20000)
    {
        pthread_mutex_t *mutex = malloc(sizeof(pthread_mutex_t));

        make_session(mutex);
        take_once(mutex);
        take_once(&run_queue);
        pthread_mutex_destroy(mutex);
        free(mutex);
    }
    return unused;
}

static void load(void)
{
    pthread_t threads[8];

    TIMES(8)
    threads[turn] = start_thread(churn, NULL);
    TIMES(8)
    pthread_join(threads[turn], NULL);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"collisions", collisions},
        {"rwlocks", rwlocks},
        {"conditions", conditions},
        {"odd-mutexes", odd_mutexes},
        {"lock-names", lock_names},
        {"plug-ins", plug_ins},
        {"deep-plug-in", deep_plug_in},
        {"old-stat", old_stat},
        {"idle-threads", idle_threads},
        {"allocations", allocations},
        {"peak", peak},
        {"calls", calls},
        {"streams", streams},
        {"handlers", handlers},
        {"timeouts", timeouts},
        {"cancellation", cancellation},
        {"load", load},
        {NULL, NULL},
    };

    return run_scenario(scenarios, argc, argv);
}
