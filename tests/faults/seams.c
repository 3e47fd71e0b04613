/* What the linker puts between the writer and the system: failing writes and well-aimed deaths. */
#include "subject.h"

#include "format/record.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

long __real_evlog_output_write(int fd, const void *data, size_t size);
long __wrap_evlog_output_write(int fd, const void *data, size_t size);
long __real_syscall(long call, ...);
long __wrap_syscall(long call, ...);

enum writes {
    WRITES_WORK,
    WRITES_FAIL,
    WRITES_TEAR,    /* each takes half of a record, and the next one fails */
    WRITES_FALTER,  /* every other one fails */
    WRITES_STUTTER, /* short ones and EINTR */
    WRITES_STALL,
    WRITE_KINDS
};

static _Atomic enum writes writes;
static _Atomic uint64_t write_count;
static _Atomic int64_t calls_left, entries_left[STAGES];
static atomic_bool awaits_a_move, delays_affinity;
static struct itimerspec fuse;
static timer_t timer;

static size_t index_of(const char *word, const char *const *list, size_t count)
{
    size_t i = 0;

    while (i < count && !is(word, list[i]))
        i++;
    REQUIRE(i < count);
    return i;
}

STEP(writes)
{
    static const char *const kinds[] = {"work", "fail", "tear", "falter", "stutter", "stall"};

    writes = (enum writes)index_of(words[0], kinds, WRITE_KINDS);
}

void mend_writes(void)
{
    writes = WRITES_WORK;
}

/* STAGE ENTRY NS: SIGKILL comes so long after the stage is entered for that time, or from now. */
STEP(doom)
{
    static const char *const stages[] = {"open",  "flush",  "name", "rotation",
                                         "close", "switch", "now"};
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    size_t stage = index_of(words[0], stages, STAGES + 1);

    REQUIRE(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    fuse.it_value.tv_nsec = 1 + number(words[2]);
    if (stage < STAGES)
        entries_left[stage] = number(words[1]);
    else
        timer_settime(timer, 0, &fuse, NULL);
}

/* SIGKILL comes before the writer's COUNTth next call that changes a file. */
STEP(doom_at_call)
{
    calls_left = number(words[0]);
}

/* The writer's next change of a thread's CPUs is the last that the process is allowed. */
STEP(forbid_affinity_within_a_move)
{
    awaits_a_move = true;
}

/* The writer's next change of a thread's CPUs comes a tenth of a second late. */
STEP(delay_affinity)
{
    delays_affinity = true;
}

void enter_stage(enum stage stage)
{
    atomic_fetch_add_explicit(&ledger->inside[stage], 1, memory_order_relaxed);
    if (entries_left[stage] > 0 && --entries_left[stage] == 0)
        timer_settime(timer, 0, &fuse, NULL);
}

void leave_stage(enum stage stage)
{
    atomic_fetch_sub_explicit(&ledger->inside[stage], 1, memory_order_relaxed);
}

/* A rotation lasts from the start record of a later part to the next block. */
static void watch_for_rotation(const struct record *record)
{
    if (record->type == RECORD_START && record->trace.part > 1 && !ledger->inside[STAGE_ROTATION])
        enter_stage(STAGE_ROTATION);
    else if (record->type == RECORD_BLOCK && ledger->inside[STAGE_ROTATION])
        leave_stage(STAGE_ROTATION);
}

long __wrap_evlog_output_write(int fd, const void *data, size_t size)
{
    uint64_t count = ++write_count, random = scramble(count) >> 32;
    struct record record;
    bool starts_record = evlog_record_parse(&record, (struct span){data, size}) == 0;

    /* EVLOG opens a trace before main() has the ledger. */
    if (!ledger)
        return __real_evlog_output_write(fd, data, size);
    if (starts_record)
        watch_for_rotation(&record);
    for (; writes == WRITES_STALL; usleep(1000))
        ledger->stalled = true;

    enum writes kind = writes;
    if (kind == WRITES_FAIL || (kind == WRITES_TEAR && !starts_record) ||
        (kind == WRITES_FALTER && count % 2))
        return -ENOSPC;
    if (kind == WRITES_TEAR)
        size /= 2;
    if (kind == WRITES_STUTTER && random % 4 == 0)
        return -EINTR;
    if (kind == WRITES_STUTTER)
        size = 1 + random / 4 % size;
    return __real_evlog_output_write(fd, data, size);
}

static bool changes_a_file(long call)
{
    return call == SYS_openat || call == SYS_write || call == SYS_pwrite64 || call == SYS_linkat ||
           call == SYS_renameat2 || call == SYS_unlinkat || call == SYS_ftruncate;
}

/*
 * The keeper changes the CPUs of a worker whose move takes long, and may have looked for a filter
 * just before that worker installed one. So its first change after that is refused, and not fatal.
 */
static long change_cpus_and_forbid(long thread, long size, long cpus)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static bool has_forbidden, excuses_one;
    /* A worker's own change may wait long for a CPU, and the keeper's has to get past it. */
    long result = thread ? -1 : __real_syscall(SYS_sched_setaffinity, thread, size, cpus);

    pthread_mutex_lock(&mutex);
    if (thread && excuses_one)
        errno = EPERM;
    else if (thread)
        result = __real_syscall(SYS_sched_setaffinity, thread, size, cpus);
    excuses_one = !thread && !has_forbidden;
    if (!has_forbidden)
        forbid_call(SYS_sched_setaffinity);
    has_forbidden = true;
    pthread_mutex_unlock(&mutex);
    return result;
}

/* Like syscall() itself, it takes six arguments whether they were given or not. */
__attribute__((no_sanitize("address"))) long __wrap_syscall(long call, ...)
{
    va_list arguments;
    long a[6];

    va_start(arguments, call);
    for (size_t i = 0; i < 6; i++)
        a[i] = va_arg(arguments, long);
    va_end(arguments);
    if (changes_a_file(call) && calls_left > 0 && --calls_left == 0)
        kill(getpid(), SIGKILL);
    if (call == SYS_sched_setaffinity && atomic_exchange(&delays_affinity, false))
        usleep(100000);
    if (call == SYS_sched_setaffinity && awaits_a_move)
        return change_cpus_and_forbid(a[0], a[1], a[2]);
    return __real_syscall(call, a[0], a[1], a[2], a[3], a[4], a[5]);
}
