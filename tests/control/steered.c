/*
 * A traced program that takes steps from standard input, one a line, and answers each with a
 * number. Its names are literals, and so take the fast paths.
 */
#include <evlog.h>

#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define THREADS 3
#define MOST_DEPTH 5

static pthread_t threads[THREADS];
static size_t thread_count;
static atomic_bool is_stopping;
static _Atomic long serials, ticks, alarms, failures_in_handler;
static _Atomic long tick_limit = LONG_MAX;

pthread_mutex_t plain_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;

/*
 * Phases, calls and holds of the same names lie inside each other. The ends of phases and calls say
 * which begin is their own: by a field, and by their depth.
 */
static void nest(unsigned *seed, int depth) /* NOLINT(misc-no-recursion) */
{
    static _Thread_local char locks[2];
    const char *lock = &locks[rand_r(seed) % 2];
    long serial = ++serials;

    if (depth == MOST_DEPTH) {
        if (rand_r(seed) % 4 == 0)
            usleep(100);
        return;
    }
    switch (rand_r(seed) % 4) {
    case 0:
        evlog_begin_fields("phase", "begun", serial);
        nest(seed, depth + 1);
        evlog_end_fields("phase", "ended", serial);
        break;
    case 1: {
        EVLOG_SCOPE("scope");
        nest(seed, depth + 1);
        break;
    }
    case 2:
        evlog_call_begin("call", (enum evlog_wait)(depth % 4));
        nest(seed, depth + 1);
        evlog_call_end(depth % 4);
        break;
    default:
        if (serial % 2)
            evlog_lock_wait("lock", lock);
        evlog_lock_acquired("lock", lock);
        nest(seed, depth + 1);
        evlog_lock_released(lock);
    }
}

static void *run_nesting(void *number)
{
    for (unsigned seed = (unsigned)(uintptr_t)number; !is_stopping;)
        nest(&seed, 0);
    return NULL;
}

/* Numbered counters, some of them with a payload that does not compress. */
static void *run_ticking(void *unused)
{
    for (long tick = 0; !is_stopping; ticks = ++tick) {
        evlog_counter("tick", tick);
        evlog_emit("noise", &(long){random()}, sizeof(long));
        if (tick % 64 == 0)
            usleep(200);
        while (tick >= tick_limit && !is_stopping)
            usleep(200);
    }
    return unused;
}

/* Returns the number of ticks so far. Only `count` more follow until the next call. */
static long allow_ticks(long count)
{
    long now, limit;

    /* The ticks may have gone far past the limit before it was set. */
    do
        tick_limit = limit = (now = ticks) + count;
    while (ticks > limit);
    return now;
}

static long start(size_t count, void *(*run)(void *))
{
    for (is_stopping = false; thread_count < count; thread_count++)
        if (pthread_create(&threads[thread_count], NULL, run, (void *)(thread_count + 1)))
            abort();
    return 0;
}

static long stop(void)
{
    for (is_stopping = true; thread_count;)
        pthread_join(threads[--thread_count], NULL);
    return 0;
}

static long switch_at_random(long count)
{
    static const char *const globs[] = {"phase", "scope", "call", "lock", "*"};
    unsigned seed = 14;
    long failures = 0;

    for (long i = 0; i < count; i++) {
        int choice = rand_r(&seed) % 8;

        failures += (choice < 5    ? evlog_enable(globs[choice], rand_r(&seed) % 3)
                     : choice == 5 ? evlog_pause()
                                   : evlog_resume()) != 0;
        usleep((useconds_t)(rand_r(&seed) % 2000));
    }
    return failures;
}

static long emit_each_kind(void)
{
    evlog_emit("lru_bump", "", 0);
    evlog_emit_fields("lru_fields", "key", 1);
    evlog_counter("lru_size", 1);
    evlog_printf("lru_text %d", 1);
    evlog_begin("lru_phase");
    evlog_end("lru_phase");
    evlog_emit("get", "", 0);
    evlog_log(EVLOG_DEBUG, "detail");
    evlog_log(EVLOG_WARN, "warning");
    return 0;
}

static void on_alarm(int number)
{
    (void)number;
    failures_in_handler += evlog_pause() || evlog_snapshot("handler.evl", NULL) || evlog_resume();
    alarms++;
}

/* A handler makes the calls in the middle of the same calls. Returns how many of them failed. */
static long interrupt_calls(long count)
{
    long failures = 0;

    signal(SIGALRM, on_alarm);
    for (long round = 0; round < count; round++) {
        ualarm((useconds_t)(1 + round * 37 % 500), 0);
        while (alarms == round)
            failures += evlog_snapshot("main.evl", NULL) || evlog_enable("get", round % 2);
    }
    return failures + failures_in_handler;
}

static long spin(long ms)
{
    for (clock_t end = clock() + ms * (CLOCKS_PER_SEC / 1000); clock() < end;)
        continue;
    return 0;
}

/* The child answers with its pid and takes the next steps. The parent answers when it has ended. */
static long hand_over(void)
{
    pid_t child = fork();
    int status = -1;

    if (child)
        return waitpid(child, &status, 0) < 0 ? -1 : status;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    return getpid();
}

static long take_step(const char *step, const char *word)
{
    long evaluated = 0;

#define STEP(name, result)   \
    if (!strcmp(step, name)) \
    return result
    STEP("emit", emit_each_kind());
    STEP("named", (evlog_emit(word, "", 0), 0));
    STEP("begin", (evlog_begin("outer"), 0));
    STEP("end", (evlog_end("outer"), 0));
    STEP("evaluates", (evlog_counter("probe", ++evaluated), evaluated));
    STEP("enabled", evlog_enabled());
    STEP("open", evlog_open("trace.evl", word));
    STEP("close", evlog_close());
    STEP("disable", evlog_enable(word, false));
    STEP("pause", evlog_pause());
    STEP("resume", evlog_resume());
    STEP("snapshot", evlog_snapshot(word, NULL));
    STEP("nest", start(THREADS, run_nesting));
    STEP("tick", start(1, run_ticking));
    STEP("ticks", allow_ticks(strtol(word, NULL, 10)));
    STEP("stop", stop());
    STEP("switch", switch_at_random(strtol(word, NULL, 10)));
    STEP("lock", pthread_mutex_lock(&plain_lock));
    STEP("unlock", pthread_mutex_unlock(&plain_lock));
    STEP("nap", usleep((useconds_t)strtol(word, NULL, 10)));
    STEP("spin", spin(strtol(word, NULL, 10)));
    STEP("interrupt", interrupt_calls(strtol(word, NULL, 10)));
    STEP("fork", hand_over());
    abort();
}

int main(void)
{
    char line[512];

    /* A child takes the lines that follow. */
    setvbuf(stdin, NULL, _IONBF, 0);
    dprintf(STDOUT_FILENO, "%d\n", getpid());
    while (fgets(line, sizeof line, stdin) && strcmp(line, "exit\n") != 0) {
        char *rest = line;
        const char *step = strsep(&rest, " \n");

        dprintf(STDOUT_FILENO, "%ld\n", take_step(step, strsep(&rest, "\n")));
    }
    return (int)stop();
}
